/* Finds out how much each thread ran after its last event, in a process that has not ended cleanly.
 *
 * The thread's slot in the live file holds its own last reading of its CPU time. A later reading
 * comes from the kernel if the process is running here, and otherwise from the same slot, where the
 * process's other threads leave theirs. */
#pragma once

#include "viewer/trace/trace.h"

/* Sets each thread's `last_gap`. It must follow pt_running_find. */
void pt_last_gaps_measure(struct pt_trace *trace);
