hooks_files = files(
  'deep_calls.c',
  'event_cost.c',
  'frame_eval.c',
  'legacy_tracers.c',
  'monitoring.c',
  'set_profile.c',
  'unhooked_thread.c',
)
