#include "viewer/replay/timing_events.h"

#include "viewer/base/memory.h"

#define SCAN_GROUP 32

/* Whether SCAN_GROUP tags hold an extended one. The compiler turns this into a few vector steps.
 */
static bool has_extended(const uint32_t *tags)
{
    uint32_t borrows = 0;
    for (size_t i = 0; i < SCAN_GROUP; i++)
        borrows |= (uint32_t)pt_tag_op(tags[i]) - 1;
    return borrows >> 31;
}

/* Returns the first extended event from `event` on, or the number of events if there is none. */
static size_t next_extended(const struct pt_chunk *chunk, size_t event)
{
    size_t count = chunk->head.event_count;
    while (event + SCAN_GROUP <= count && pt_tag_op(chunk->tags[event]) != PT_OP_EXTENDED &&
           !has_extended(chunk->tags + event))
        event += SCAN_GROUP;
    while (event < count && pt_tag_op(chunk->tags[event]) != PT_OP_EXTENDED)
        event++;
    return event;
}

void pt_timing_events_find(struct pt_timing_events *found, const struct pt_chunk *chunk)
{
    if (!found->items)
        found->items = pt_resize(NULL, PT_CHUNK_WORDS_MAX, sizeof *found->items);
    found->count = 0;
    for (size_t i = 0, used = 0; used < chunk->head.payload_count &&
                                 (i = next_extended(chunk, i)) < chunk->head.event_count;
         i++) {
        enum pt_event_type type = pt_tag_type(chunk->tags[i]);
        unsigned words = pt_tag_payload_words(chunk->tags[i]);
        if (words &&
            (type == PT_EVENT_TRACER_PAUSE || type == PT_EVENT_WAIT || type == PT_EVENT_OFF_CPU))
            found->items[found->count++] = (struct pt_timing_event){(uint32_t)i, (uint32_t)used};
        used += words;
    }
}
