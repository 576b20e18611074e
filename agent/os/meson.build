os_files = files(
  'asan.c',
  'clock.c',
  'critical_section.c',
  'got.c',
  'libraries.c',
  'mappings.c',
  'message.c',
  'native_stack.c',
  'python_command.c',
  'readable.c',
  'speed_probe.c',
)
