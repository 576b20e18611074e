/* Pausing: while it lasts events are dropped, and names are still kept. An order in the ledger
 * reaches every process of the run; the program can also pause its own. The later one holds. */
#pragma once

#include "agent/record/recorder.h"

/* The owner's: brings the buffer into the process's state, and tells whether it is paused. A thread
 * that is recording comes here at least every 10 ms while it has events. */
bool pt_pausing_follow(struct pt_recorder *recorder, struct pt_thread_buffer *buffer);

/* Pauses or resumes this process, and the children that it forks from now on. */
void pt_pausing_set(struct pt_recorder *recorder, bool paused);

bool pt_pausing_is_paused(void);
