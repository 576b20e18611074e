trace_files = files(
  'encoder.c',
  'entry.c',
  'record.c',
  'run_id.c',
  'stack.c',
)
