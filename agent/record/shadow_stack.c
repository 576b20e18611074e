#include "agent/record/shadow_stack.h"

#include "agent/record/recorder.h"

#define BLOCK 128

/* Sealing has brought the lane's own stack up to the start of the buffer. */
static void restart(struct pt_shadow_stack *mirror, struct pt_thread_buffer *lane)
{
    pt_stack_release(&mirror->stack);
    pthread_mutex_lock(&lane->lock);
    if (lane->stack.depth)
        pt_stack_follow(&mirror->stack, lane->stack.frames + 1, lane->stack.depth, NULL);
    mirror->stack.unknown |= lane->stack.unknown;
    pthread_mutex_unlock(&lane->lock);
    mirror->generation = lane->cursor->generation;
    mirror->state = lane->cursor->state & ~(uint64_t)UINT32_MAX;
}

static void follow_block(struct pt_shadow_stack *mirror, const struct pt_cursor *cursor)
{
    uint32_t tags[BLOCK];
    size_t count = 0;
    for (; mirror->state < cursor->state && count < BLOCK; mirror->state++) {
        uint32_t tag = (uint32_t)cursor->slot->words[(uint32_t)mirror->state];
        if (pt_tag_op(tag) != PT_OP_EXTENDED)
            tags[count++] = tag;
        else if (pt_tag_type(tag) == PT_EVENT_SWITCH)
            count = mirror->stack.depth = 0;
    }
    pt_stack_follow(&mirror->stack, tags, count, NULL);
}

bool pt_shadow_stack_update(struct pt_shadow_stack *mirror)
{
    struct pt_thread_buffer *lane = pt_recorder_own_buffer();
    if (!lane)
        return false;
    const struct pt_cursor *cursor = lane->cursor;
    if (mirror->generation != cursor->generation || mirror->state >> 32 != cursor->state >> 32)
        restart(mirror, lane);
    while (mirror->state < cursor->state)
        follow_block(mirror, cursor);
    return !mirror->stack.unknown;
}
