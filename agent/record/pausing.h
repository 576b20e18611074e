/* Makes threads follow the process's pause state (pause_state.h). While a thread is paused its
 * events are dropped, but names are still recorded. */
#pragma once

#include "agent/record/recorder.h"

/* Pauses or resumes the calling thread's buffer to match the process, and returns whether it is
 * paused. The slow path calls it, so a busy thread follows within about 10 ms. */
bool pt_pausing_follow(struct pt_recorder *recorder, struct pt_thread_buffer *buffer);

/* Pauses or resumes this process, and the children that it forks from now on. */
void pt_pausing_set(struct pt_recorder *recorder, bool paused);

bool pt_pausing_is_paused(void);

/* How often one of the process's threads has paused. */
uint64_t pt_pausing_count(void);
