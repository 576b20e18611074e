trace_files = files(
  'encoder.c',
  'entry.c',
  'record.c',
  'stack.c',
)
