/* The calling thread's stack as a reader of the trace will see it. It is worked out on demand from
 * the events in the thread's buffer, so the hot path pays nothing for it. */
#pragma once

#include "format/trace/stack.h"

/* Zero-initialized, it is ready. */
struct pt_shadow_stack {
    struct pt_stack stack; /* its id is not kept */
    uint32_t generation;
    uint64_t state; /* the buffer's, as far as it was followed */
};

/* Catches up with a thread that is recording. False if memory ran out. */
bool pt_shadow_stack_update(struct pt_shadow_stack *shadow);
