#include "agent/record/shadow_stack.h"

#include "agent/record/recorder.h"

#define BLOCK 128

/* Sealing has brought the thread buffer's own stack up to its first event. */
static void restart(struct pt_shadow_stack *shadow, struct pt_thread_buffer *buffer)
{
    pt_stack_release(&shadow->stack);
    pthread_mutex_lock(&buffer->lock);
    if (buffer->stack.depth)
        pt_stack_follow(&shadow->stack, buffer->stack.frames + 1, buffer->stack.depth, NULL);
    shadow->stack.unknown |= buffer->stack.unknown;
    pthread_mutex_unlock(&buffer->lock);
    shadow->generation = buffer->cursor->generation;
    shadow->state = buffer->cursor->state & ~(uint64_t)UINT32_MAX;
}

static void follow_block(struct pt_shadow_stack *shadow, const struct pt_cursor *cursor)
{
    uint32_t tags[BLOCK];
    size_t count = 0;
    for (; shadow->state < cursor->state && count < BLOCK; shadow->state++) {
        uint32_t tag = (uint32_t)cursor->slot->words[(uint32_t)shadow->state];
        if (pt_tag_op(tag) != PT_OP_EXTENDED)
            tags[count++] = tag;
        else if (pt_tag_type(tag) == PT_EVENT_SWITCH)
            count = shadow->stack.depth = 0;
    }
    pt_stack_follow(&shadow->stack, tags, count, NULL);
}

bool pt_shadow_stack_update(struct pt_shadow_stack *shadow)
{
    struct pt_thread_buffer *buffer = pt_recorder_own_buffer();
    if (!buffer)
        return false;
    const struct pt_cursor *cursor = buffer->cursor;
    if (shadow->generation != cursor->generation || shadow->state >> 32 != cursor->state >> 32)
        restart(shadow, buffer);
    while (shadow->state < cursor->state)
        follow_block(shadow, cursor);
    return !shadow->stack.unknown;
}
