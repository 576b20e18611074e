# `pytrace run` finds the library from its own place, so an installation can be moved.
bin_parts = (get_option('prefix') / get_option('bindir')).split('/')
lib_parts = (get_option('prefix') / get_option('libdir')).split('/')
ups = []
downs = []
shared_parts = 0
foreach part : bin_parts
  if ups.length() == 0 and part == lib_parts.get(shared_parts, '/')
    shared_parts += 1
  else
    ups += '..'
  endif
endforeach
foreach index : range(shared_parts, lib_parts.length())
  downs += lib_parts[index]
endforeach
libdir_from_bindir = '/'.join(ups + downs)

viewer_sources = files(run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT/viewer"; find . -mindepth 2 -name "*.c" | sort', check: true).stdout().split())
otf2_dep = dependency('otf2', version: '>=3.0', required: get_option('otf2'))
viewer_deps = [
  format_dep,
  threads_dep,
  dependency('zlib'),
  dependency('libmicrohttpd'),
  cc.find_library('m', required: false),
  otf2_dep,
]

# All but main(), so that tests and fuzzers can link it.
viewer_lib = static_library(
  'viewer',
  viewer_sources,
  c_args: [
    '-DPT_LIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
    '-DPT_HAS_OTF2=@0@'.format(otf2_dep.found().to_int()),
    '-Wno-unused-parameter',
  ],
  dependencies: viewer_deps,
)
viewer_dep = declare_dependency(link_whole: viewer_lib, dependencies: viewer_deps)

pytrace_program = executable('pytrace', 'main.c', dependencies: viewer_dep, install: true)

subdir('manual')
