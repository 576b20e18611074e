/* Every lock of the interpreter blocks in libc's sem_wait or one of its relatives, also where 3.13
 * parks a thread. The GIL is released by then and is taken back afterwards, so a wait that is
 * measured there has no wait for the GIL in it. The code that called says what it waits for. */
#pragma once

#include "agent/os/thread_local.h"

#include <stdbool.h>
#include <stdint.h>

/* A way of waiting. It is kept in the low bits of the object's address. */
enum pt_lock_use {
    PT_USE_UNKNOWN,
    PT_USE_LOCK_ACQUIRE,
    PT_USE_LOCK_WITH,
    PT_USE_RLOCK,
    PT_USE_SIMPLE_QUEUE,
    PT_USE_SEMAPHORE,
    PT_USE_THREAD,
    PT_USE_MASK = 7,
};

struct pt_lock_intent {
    uintptr_t acquiring;       /* the object whose method is running, and its use; or 0 */
    uintptr_t joining;         /* the same for Thread.join, whose own lock is not of interest */
    const char *last_released; /* the description of that lock, or NULL */
    bool is_spinning;          /* a wait has begun, but the thread has not blocked yet */
};

extern PT_THREAD_LOCAL struct pt_lock_intent pt_lock_intent;

/* The description of the lock on which Condition.wait sleeps. That lock is used only once, so the
 * wait is named after the condition's own lock, which the thread has just released. */
extern const char pt_condition_sleeper[];

const char *pt_lock_use_name(enum pt_lock_use use);

/* Ends the wait of a thread whose method returned while it was spinning. */
void pt_lock_end_spinning(void);

/* Redirects the calls of the library that holds `address`. False if it makes none. */
bool pt_lock_follow_blocking(const void *address);
