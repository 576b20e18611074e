/* Threads that were waiting for each other's locks when their process's trace ended. */
#pragma once

#include "viewer/replay/replay.h"

/* A thread that waits, with no time-out, for a lock that the next thread of its deadlock holds. */
struct pt_deadlocked_thread {
    const struct pt_thread *thread, *holder;
    const struct pt_function *function; /* the one that is held up, or NULL */
    char *target;
    uint64_t start_ns; /* of its wait */
};

struct pt_deadlock {
    struct pt_deadlocked_thread *threads;
    size_t thread_count;
    /* False if a Lock in it is used through acquire(), since any thread may release such a lock. */
    bool is_certain;
};

struct pt_deadlocks {
    struct pt_deadlock *items;
    size_t count;
};

/* Replays the last chunk of each thread. It gives the deadlocks that have a selected thread, in
 * processes that end before --to. */
struct pt_deadlocks pt_deadlocks_find(const struct pt_input *input);
void pt_deadlocks_release(struct pt_deadlocks *found);
