/* A thread reads its own CPU time only when it records an event. If the process is killed, nothing
 * would say whether a thread that had long been silent was computing or blocked. So the threads
 * that are active read the CPU time of the silent ones, and leave it in their slots. */
#pragma once

#include <stdint.h>

/* Call it at each tick. It does a bounded amount of work, however many threads there are. */
void pt_silent_threads_measure(uint64_t now_ns);
