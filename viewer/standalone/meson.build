# auditwheel hides a program that needs a shared library behind a Python script, so a wheel's has
# them all linked in.
archive_names = {'otf2': ['otf2', 'open-trace-format2']}

foreach name, dep : linked_deps
  if not dep.found()
    continue
  endif
  directory = dep.get_variable(pkgconfig: 'libdir', default_value: '')
  archive = dependency('', required: false)
  foreach candidate : archive_names.get(name, [name])
    if not archive.found()
      archive = cc.find_library(
        candidate,
        static: true,
        dirs: directory == '' ? [] : [directory],
        required: false,
      )
    endif
  endforeach

  if not archive.found()
    warning('There is no lib@0@.a, so this wheel will need lib@0@.so.'.format(name))
    viewer_deps += dep
    continue
  endif
  viewer_deps += [dep.partial_dependency(compile_args: true, includes: true), archive]
  if name == 'microhttpd'
    viewer_sources += configure_file(
      command: [find_program('no-tls.sh'), find_program('nm'), directory / 'libmicrohttpd.a'],
      output: 'no_tls.c',
      capture: true,
    )
  endif
endforeach
