#include "viewer/replay/correction.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

/* One chunk, while it is being corrected. */
struct pass {
    struct pt_correction *correction;
    const struct pt_chunk *chunk;
    uint64_t start_ns;
    size_t first;         /* the first event that marks a moment of the program's */
    uint64_t leading_ns;  /* taken before that event, which moves the whole chunk */
    uint32_t taken_units; /* taken after it, so far */
    size_t moved;         /* how many events have their new times */
};

static uint64_t time_of(const struct pass *pass, size_t event)
{
    return pass->start_ns + (uint64_t)pass->chunk->times[event] * pass->chunk->head.unit_ns;
}

static void move_events(struct pass *pass, size_t until)
{
    uint32_t *restrict moved = pass->correction->times, units = pass->taken_units;
    const uint32_t *restrict times = pass->chunk->times;
    for (size_t i = pass->moved; i < until; i++)
        moved[i] = times[i] - units;
    pass->moved = until;
}

/* Takes up to `cost_ns` from the end of the gap before an event, in whole units of the chunk's
 * time. Returns what it took. Events must be given in order. */
static uint64_t take_before(struct pass *pass, size_t event, uint64_t cost_ns)
{
    struct pt_correction *correction = pass->correction;
    uint64_t end_ns = time_of(pass, event), unit_ns = pass->chunk->head.unit_ns;
    uint64_t gap_start_ns =
        event > pass->first ? time_of(pass, event - 1) : correction->previous_ns;
    uint64_t begin_ns = MAX(end_ns - MIN(cost_ns, end_ns - gap_start_ns), correction->from_ns);
    /* The window keeps its last nanosecond, so that what began within it stays before its end. */
    end_ns = MIN(end_ns, correction->to_ns - 1);
    uint64_t units = end_ns > begin_ns ? (end_ns - begin_ns) / unit_ns : 0;
    if (event == pass->first) {
        pass->leading_ns = units * unit_ns;
    } else if (units) {
        move_events(pass, event);
        pass->taken_units += (uint32_t)units;
    }
    correction->taken_ns += units * unit_ns;
    return units * unit_ns;
}

static void take_pauses(struct pass *pass)
{
    const struct pt_chunk *chunk = pass->chunk;
    uint64_t *payload = pass->correction->payload, *end = payload + chunk->head.payload_count;
    for (size_t i = 0; payload < end && i < chunk->head.event_count; i++) {
        uint32_t tag = chunk->tags[i];
        if (PT_LIKELY(pt_tag_op(tag) != PT_OP_EXTENDED))
            continue;
        if (pt_tag_type(tag) == PT_EVENT_TRACER_PAUSE && pt_tag_payload_words(tag))
            *payload = take_before(pass, i, *payload);
        payload += pt_tag_payload_words(tag);
    }
}

void pt_correction_begin_thread(struct pt_correction *correction)
{
    correction->taken_ns = 0;
    if (correction->times)
        return;
    correction->times = pt_resize(NULL, PT_CHUNK_WORDS_MAX, sizeof *correction->times);
    correction->payload = pt_resize(NULL, PT_CHUNK_WORDS_MAX, sizeof *correction->payload);
}

uint64_t pt_correction_apply(struct pt_correction *correction, struct pt_chunk *chunk,
                             uint64_t start_ns, bool follows)
{
    size_t count = chunk->head.event_count;
    uint64_t corrected_start_ns = pt_corrected(correction, start_ns);
    struct pass pass = {correction, chunk, start_ns};
    /* A flight recorder states the stack at the end of a pause, just before it records that. */
    pass.first = count > 1 && pt_tag_op(chunk->tags[0]) == PT_OP_EXTENDED &&
                 pt_tag_type(chunk->tags[0]) == PT_EVENT_STACK &&
                 chunk->times[0] == chunk->times[1];
    if (!follows)
        correction->previous_ns = start_ns;
    if (chunk->head.payload_count)
        memcpy(correction->payload, chunk->payload,
               chunk->head.payload_count * sizeof *chunk->payload);
    take_pauses(&pass);
    correction->previous_ns = time_of(&pass, count - 1);
    chunk->payload = correction->payload;
    if (pass.taken_units) {
        move_events(&pass, count);
        chunk->times = correction->times;
    }
    return corrected_start_ns - pass.leading_ns;
}

void pt_correction_release(struct pt_correction *correction)
{
    free(correction->times);
    free(correction->payload);
}
