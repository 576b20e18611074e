/* Sees calls through the frame-evaluation hook of PEP 523, up to 3.11. */
#pragma once

#include <stdbool.h>

/* For the current interpreter. False if its layout is not the one expected. With
 * `always_hands_over`, the hook only passes each thread on to its profile function. */
bool pt_legacy_frame_hook_install(bool main_interpreter, bool program_is_running,
                                  bool always_hands_over);
void pt_legacy_frame_hook_remove(void);

/* Notes it in the trace if another tool took the hook and has not passed frames on. */
void pt_legacy_frame_hook_report_loss(void);
