config_files = files(
  'ancestors.c',
  'filter_file.c',
  'launchers.c',
  'path_pattern.c',
  'pattern.c',
  'run.c',
  'settings.c',
)
