/* One time for which a call, or a task that it created, was suspended. */
#pragma once

#include "viewer/trace/trace.h"

#define PT_READY_UNKNOWN UINT64_MAX

struct pt_suspension {
    const struct pt_thread *thread; /* that resumed it */
    uint64_t from_ns, to_ns;
    /* The earliest time at which it can have been ready, or PT_READY_UNKNOWN. */
    uint64_t ready_ns;
    /* An earlier time in which the loop was busy, and which delayed a timer; both 0 if there is
     * none. See readiness.h. */
    uint64_t delay_from_ns, delay_to_ns;
    uint32_t node;  /* of the innermost await, or of a task that has not begun */
    uint32_t piece; /* see call_scope.h */
    bool is_timer;  /* the innermost await is asyncio.sleep */
    bool is_start;  /* the task was waiting for its first step, and so was ready throughout */
};

/* All the time for which it may have been ready. `ready_ns` must be known. */
static inline uint64_t pt_suspension_ready_ns(const struct pt_suspension *suspension)
{
    return suspension->to_ns - suspension->ready_ns + suspension->delay_to_ns -
           suspension->delay_from_ns;
}
