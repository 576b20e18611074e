# The man page and the shell completion. A cross build makes them only if it has an exe_wrapper.
if not meson.can_run_host_binaries()
  subdir_done()
endif

make_manual = executable('make-manual', 'bash.c', 'main.c', 'roff.c', dependencies: viewer_dep)

foreach kind, file : {
  'man': ['pytrace.1.in', 'pytrace.1', get_option('mandir') / 'man1'],
  'bash': ['completion.bash', 'pytrace', get_option('datadir') / 'bash-completion/completions'],
}
  custom_target(
    'manual-' + kind,
    command: [make_manual, kind],
    input: file[0],
    output: file[1],
    feed: true,
    capture: true,
    install: true,
    install_dir: file[2],
  )
endforeach
