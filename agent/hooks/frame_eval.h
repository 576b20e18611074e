/* Sees calls through the frame-evaluation hook of PEP 523, up to 3.11. */
#pragma once

#include <stdbool.h>

/* For the current interpreter. False if its layout is not the one expected. */
bool pt_frame_eval_install(bool main_interpreter, bool program_is_running);
void pt_frame_eval_remove(void);

/* Notes it in the trace if another tool took the hook and has not passed frames on. */
void pt_frame_eval_report_loss(void);
