#include "format/trace/stack.h"

#include "format/base/bytes.h"

#include <stdlib.h>

/* Room is reserved for this many events at once, which keeps the check out of the inner loop. */
#define BLOCK 256

/* Turns either exit op, with its low bit set, into the op that frames are kept with. */
#define EXIT_TO_FRAME (PT_OP_UNWIND ^ PT_OP_OPEN)

static bool reserve(struct pt_stack *stack)
{
    size_t needed = (size_t)stack->depth + BLOCK + 2;
    if (needed <= stack->capacity)
        return true;
    if (needed > UINT32_MAX / 2)
        return false;
    uint32_t *frames = realloc(stack->frames, 2 * needed * sizeof *frames);
    if (!frames)
        return false;
    frames[0] = 1; /* odd, where every exit gives an even value */
    stack->frames = frames;
    stack->capacity = (uint32_t)(2 * needed);
    return true;
}

static size_t depth_after_stray_exit(const uint32_t *frames, size_t depth, uint32_t tag)
{
    for (size_t at = depth; at > 0 && depth - at < PT_EXIT_SEARCH_DEPTH; at--)
        if (pt_tag_symbol(frames[at]) == pt_tag_symbol(tag))
            return at - 1;
    return depth;
}

static const uint64_t *follow_block(struct pt_stack *stack, const uint32_t *tags, size_t count,
                                    const uint64_t *payload)
{
    uint32_t *frames = stack->frames;
    size_t depth = stack->depth;
    for (size_t i = 0; i < count; i++) {
        uint32_t tag = tags[i];
        /* Entries and exits alternate unpredictably, so both take one path without a branch. */
        size_t enters = tag >> 2 & 1;
        uint32_t mismatch = frames[depth] ^ (tag | 1) ^ EXIT_TO_FRAME;
        if (PT_LIKELY(!(mismatch & (enters - 1)))) {
            frames[depth + 1] = (tag & ~7u) | PT_OP_OPEN;
            depth += 2 * enters - 1;
        } else if (pt_tag_leaves(tag)) {
            depth = depth_after_stray_exit(frames, depth, tag);
        } else if (pt_tag_op(tag) == PT_OP_EXTENDED) {
            if (pt_tag_type(tag) == PT_EVENT_SWITCH && pt_tag_payload_words(tag)) {
                stack->id = payload[0];
                depth = 0;
            }
            payload += pt_tag_payload_words(tag);
        }
    }
    stack->depth = (uint32_t)depth;
    return payload;
}

void pt_stack_follow(struct pt_stack *stack, const uint32_t *tags, size_t count,
                     const uint64_t *payload)
{
    for (size_t done = 0; done < count && !stack->unknown; done += BLOCK) {
        size_t block = count - done < BLOCK ? count - done : BLOCK;
        if (reserve(stack))
            payload = follow_block(stack, tags + done, block, payload);
        else
            stack->unknown = true;
    }
}

void pt_stack_release(struct pt_stack *stack)
{
    free(stack->frames);
    *stack = (struct pt_stack){0};
}
