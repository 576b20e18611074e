/* Who held a lock that a thread waited for, or woke that thread, in one word:
 *
 *     | tid 32 | function's symbol 29 | pt_hold 3 |
 *
 * A part that is not known is 0. */
#pragma once

#include <stdint.h>

/* The target of a wait in Thread.join. */
#define PT_TARGET_THREAD "Thread"

/* Whether a wait can end only through its holder. These numbers are stored. */
enum pt_hold {
    PT_HOLD_NONE = 0,     /* the wait has a time-out, or is for a signal that anyone may give */
    PT_HOLD_ACQUIRED = 1, /* a Lock used through acquire(), which another thread could release */
    PT_HOLD_OWNED = 2,    /* a Lock used through `with`, an RLock, or a thread that is joined */
};

static inline uint64_t pt_holder(uint32_t tid, uint32_t symbol, enum pt_hold hold)
{
    return (uint64_t)tid << 32 | symbol << 3 | hold;
}

static inline uint32_t pt_holder_tid(uint64_t holder)
{
    return (uint32_t)(holder >> 32);
}

static inline uint32_t pt_holder_symbol(uint64_t holder)
{
    return (uint32_t)holder >> 3;
}

static inline enum pt_hold pt_holder_hold(uint64_t holder)
{
    return (enum pt_hold)(holder & 7);
}
