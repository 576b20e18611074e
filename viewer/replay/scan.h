/* Finds the few extended events among a chunk's many entries and exits. */
#pragma once

#include "format/trace/chunk.h"
#include "format/trace/event.h"

#define PT_SCAN_GROUP 32

/* Whether PT_SCAN_GROUP tags hold an extended one. The compiler turns this into a few vector steps.
 */
static inline bool pt_group_has_extended(const uint32_t *tags)
{
    uint32_t borrows = 0;
    for (size_t i = 0; i < PT_SCAN_GROUP; i++)
        borrows |= (uint32_t)pt_tag_op(tags[i]) - 1;
    return borrows >> 31;
}

/* Returns the first extended event from `event` on, or the number of events if there is none. */
static inline size_t pt_next_extended(const struct pt_chunk *chunk, size_t event)
{
    size_t count = chunk->head.event_count;
    while (event + PT_SCAN_GROUP <= count && pt_tag_op(chunk->tags[event]) != PT_OP_EXTENDED &&
           !pt_group_has_extended(chunk->tags + event))
        event += PT_SCAN_GROUP;
    while (event < count && pt_tag_op(chunk->tags[event]) != PT_OP_EXTENDED)
        event++;
    return event;
}
