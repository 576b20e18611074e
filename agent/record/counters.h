/* Counters of the process's resident memory and of each thread's CPU time. */
#pragma once

#include "agent/record/recorder.h"

bool pt_counters_are_due(const struct pt_thread_buffer *lane, uint64_t now_ns);

/* The owner's, at a clock anchor: records them, once they are due. */
void pt_counters_sample(struct pt_recorder *recorder, struct pt_thread_buffer *lane,
                        uint64_t now_ns);

/* Closes the file that they read. */
void pt_counters_release(struct pt_recorder *recorder);
