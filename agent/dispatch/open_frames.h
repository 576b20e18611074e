/* Records the frames that were entered unseen: before a fork, a late start or the end of a pause,
 * or on the stack that a greenlet switches to. The calling thread must hold the GIL. */
#pragma once

#include "agent/dispatch/listeners.h"

/* Readies the thread as pt_record_generation does, and returns the same. `next` is the event that
 * is about to be recorded, or NULL if that is no entry or exit of a Python function. */
uint32_t pt_open_frames_catch_up(const struct pt_call *next);

/* Catches up as for no call, and tells whether the frames had to be recorded. */
bool pt_open_frames_were_due(void);

/* Records that the calling thread is now on another stack, and the frames that are open there. */
void pt_open_frames_switch(uint64_t stack_id);

/* Records the line at which the innermost frame goes on. It ignores a line below 1. */
void pt_open_frames_continue_line(int line);
