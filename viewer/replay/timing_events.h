/* Finds the few events of a chunk that say how the time before them was spent: tracer pauses, waits
 * and time off the CPU. Two stages need them, and this way the chunk is searched only once. */
#pragma once

#include "format/trace/chunk.h"
#include "format/trace/event.h"

struct pt_timing_event {
    uint32_t event;
    uint32_t payload; /* where its words start in the chunk's payload; it has at least one */
};

/* Zero-initialized, it is ready. The owner frees `items`. */
struct pt_timing_events {
    struct pt_timing_event *items; /* in order */
    size_t count;
};

void pt_timing_events_find(struct pt_timing_events *found, const struct pt_chunk *chunk);
