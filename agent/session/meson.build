session_files = files(
  'config.c',
  'preload.c',
  'python_control.c',
  'python_module.c',
  'session.c',
)
