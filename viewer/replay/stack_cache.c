#include "viewer/replay/stack_cache.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

/* A frame in which any time passed can't share its depth and its start with a later one. */
struct pt_cached_frame {
    uint64_t start_ns;
    uint32_t function;
};

size_t pt_stack_cache_renew(struct pt_stack_cache *cache, const struct pt_frame *top,
                            size_t value_size)
{
    const struct pt_frame *stack = top - top->depth;
    if (top->depth >= cache->capacity) {
        cache->capacity = 2 * (size_t)top->depth + 16;
        cache->frames = pt_resize(cache->frames, cache->capacity, sizeof *cache->frames);
        cache->values = pt_resize(cache->values, cache->capacity, value_size);
        memset(cache->values, 0, value_size);
    }
    size_t kept = MIN(cache->depth, top->depth);
    while (kept && (cache->frames[kept].start_ns != stack[kept].start_ns ||
                    cache->frames[kept].function != stack[kept].function))
        kept--;
    for (size_t depth = kept + 1; depth <= top->depth; depth++)
        cache->frames[depth] =
            (struct pt_cached_frame){stack[depth].start_ns, stack[depth].function};
    cache->depth = top->depth;
    return kept + 1;
}

void pt_stack_cache_release(struct pt_stack_cache *cache)
{
    free(cache->values);
    free(cache->frames);
    *cache = (struct pt_stack_cache){0};
}
