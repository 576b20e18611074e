/* The flat profile: for each function, its counts and times. */
#pragma once

#include "viewer/replay/replay.h"

enum pt_grouping {
    PT_BY_RUN,
    PT_BY_THREAD,
    PT_BY_PROCESS,
    PT_BY_RANK,
};

/* From min_ns on, the figures are of whole stretches, from an entry or resumption to its exit.
 * A function with none has them of the partial stretches that were seen. */
struct pt_profile_row {
    const struct pt_function *function;
    const struct pt_thread *thread; /* the first of its group */
    uint64_t calls, resumes, subcalls, unfinished;
    uint64_t total_ns; /* of outermost frames only */
    uint64_t self_ns;
    uint64_t min_ns, mean_ns, max_ns, p50_ns, p99_ns, self_min_ns, self_max_ns;
};

struct pt_profile {
    struct pt_profile_row *rows; /* group by group, in the order of the replay */
    size_t row_count;
    uint64_t self_ns; /* of all rows */
};

/* Replays the input. The caller frees the rows. */
struct pt_profile pt_profile_build(struct pt_input *input, enum pt_grouping grouping);
