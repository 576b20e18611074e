/* The threads that are blocked on a lock. A thread that takes or releases that lock tells them who
 * it is, so that each wait is recorded with its holder. Nothing here calls Python. */
#pragma once

#include "agent/record/waits.h"
#include "agent/sources/waits/locks/lock_table.h"
#include "format/trace/holder.h"

#define PT_WAITER_LISTS 1024

struct pt_waiter {
    /* The caller sets these three, and zeroes the rest. */
    const void *object; /* NULL for a lock that is not a Python object */
    const char *target;
    enum pt_hold hold; /* the most that this way of waiting allows */

    struct pt_waiting waiting;
    struct pt_waiter *_Atomic next;
    struct pt_live_slot *slot; /* NULL unless it is in a list */
    uint32_t tid;
    bool is_signalled;
    uint64_t released_ns;     /* the last release that it has seen, or the start of its wait */
    uint64_t longest_hold_ns; /* the longest time between two of those */
    uint64_t holder, arrow;
};

extern struct pt_waiter *_Atomic pt_waiter_lists[PT_WAITER_LISTS];

/* False if no thread waits for the object. It may be true although none does. */
static inline bool pt_waiters_may_exist(const void *object)
{
    return atomic_load_explicit(&pt_waiter_lists[pt_lock_hash(object) % PT_WAITER_LISTS],
                                memory_order_relaxed);
}

void pt_waiters_start(void);
void pt_waiters_stop(void);
void pt_waiters_forget(void); /* in a forked child */

/* These surround the call that blocks, and preserve errno. */
void pt_waiter_begin(struct pt_waiter *waiter);
void pt_waiter_end(struct pt_waiter *waiter);

/* Changes `hold` while the thread waits. */
void pt_waiter_set_hold(struct pt_waiter *waiter, enum pt_hold hold);

/* Takes the place of pt_waiter_end in a thread that is cancelled. */
void pt_waiter_abandon(void *waiter);

/* The calling thread has taken the lock, and stored itself as the owner. */
void pt_waiters_tell_taken(const void *object);

enum pt_release {
    PT_RELEASE_LOCK,   /* a waiter may see several, and blames the holder that kept it longest */
    PT_RELEASE_SIGNAL, /* it wakes one waiter, as an item in a queue does */
};

/* The calling thread is about to release the object. It must be recording. */
void pt_waiters_tell_released(const void *object, enum pt_release release, uint32_t function);
