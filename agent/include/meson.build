install_data('pytrace.h', install_dir: header_dir)

# Its paths are relative, since pip chooses the prefix only when it installs.
configure_file(
  input: 'pytrace.pc.in',
  output: 'pytrace.pc',
  configuration: {
    'HEADER_DIR': relative_dirs['header_from_pkgconfig'],
    'VERSION': meson.project_version(),
  },
  install_dir: library_dir / 'pkgconfig',
)
