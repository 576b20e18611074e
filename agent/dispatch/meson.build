dispatch_files = files(
  'calls.c',
  'function_filter.c',
  'function_state.c',
  'open_frames.c',
  'throttle.c',
  'unseen_frames.c',
)
