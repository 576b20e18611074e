/* Finds how long a slice must be to be among the longest N, in 8 bytes for each of those. */
#pragma once

#include "viewer/replay/filter.h"

/* Most calls are shorter than this. Counting those by duration keeps them out of the heap. */
#define PT_SHORT_NS 65536

struct pt_durations {
    uint64_t budget, count;
    uint64_t *short_counts; /* by duration */
    uint64_t *heap;         /* the budget + 1 longest of the rest, with the least at the top */
    size_t heap_count;
};

struct pt_durations pt_durations_new(uint64_t budget);

/* The rare part of pt_durations_add. */
void pt_durations_add_long(struct pt_durations *durations, uint64_t ns);

static inline void pt_durations_add(struct pt_durations *durations, uint64_t ns)
{
    durations->count++;
    if (ns < PT_SHORT_NS)
        durations->short_counts[ns]++;
    else
        pt_durations_add_long(durations, ns);
}

/* Sets the rules' min_ns and tie_quota to keep `room` slices, which is at most the budget. Then it
 * releases `durations`. */
void pt_durations_finish(struct pt_durations *durations, uint64_t room,
                         struct pt_filter_rules *rules);
