record_files = files(
  'cpu_meter.c',
  'pause_state.c',
  'pausing.c',
  'record.c',
  'recorder.c',
  'shadow_stack.c',
  'span_thread.c',
  'spans.c',
  'symbol_table.c',
  'thread_buffer.c',
  'truncation.c',
  'waits.c',
)
