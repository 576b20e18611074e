/* Keeps a value for each frame of a stack, where a frame's value follows from its caller's. When
 * the stack is looked at again, only the frames entered since need new values. So a deep stack
 * costs no more than a shallow one. */
#pragma once

#include "viewer/replay/sink.h"

/* Zero-initialized, it is empty. Release it between threads. */
struct pt_stack_cache {
    void *values; /* by depth; the root's is all zero */
    struct pt_cached_frame *frames;
    size_t depth, capacity;
};

/* Makes room for the stack that ends in `top`, and returns the first depth whose value is out of
 * date. The caller must set the values from there up to the depth of `top`. */
size_t pt_stack_cache_renew(struct pt_stack_cache *cache, const struct pt_frame *top,
                            size_t value_size);

/* Leaves it empty. */
void pt_stack_cache_release(struct pt_stack_cache *cache);
