storage_files = files(
  'budget.c',
  'directory.c',
  'encoders.c',
  'guarded_file.c',
  'leftover_file.c',
  'live_file.c',
  'notes.c',
  'opening.c',
  'output.c',
  'parts.c',
  'run_state.c',
  'trim.c',
)
