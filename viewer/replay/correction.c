#include "viewer/replay/correction.h"

#include "viewer/base/memory.h"
#include "viewer/replay/gap_costs.h"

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

static void take_pauses(struct pass *pass, const struct pt_timing_events *timing)
{
    for (size_t i = 0; i < timing->count; i++) {
        size_t event = timing->items[i].event;
        uint64_t *duration_ns = &pass->correction->payload[timing->items[i].payload];
        if (pt_tag_type(pass->chunk->tags[event]) == PT_EVENT_TRACER_PAUSE)
            *duration_ns = take_before(pass, event, *duration_ns);
    }
}

/* The first event after the process changed hooks; the chunk's size if there is none. */
static size_t find_hook_change(const struct pt_cost_model *model, const struct pt_chunk *chunk)
{
    const struct pt_chunk_head *head = &chunk->head;
    if (model->hook_changed_ns > pt_chunk_end_ns(head))
        return head->event_count;
    size_t i = 1;
    while (i < head->event_count &&
           head->start_ns + (uint64_t)chunk->times[i] * head->unit_ns < model->hook_changed_ns)
        i++;
    return i;
}

/* The gap before a chunk's first event is left alone, so that no chunk depends on another. */
static void estimate_costs(struct pt_correction *correction, const struct pt_chunk *recorded,
                           const struct pt_chunk *without_pauses)
{
    const struct pt_cost_model *model = &correction->model;
    size_t count = recorded->head.event_count, change = find_hook_change(model, recorded);
    if (change > 1)
        pt_gap_costs_fill(correction->gap_costs, without_pauses, 1, change,
                          pt_cost_model_estimate(model, recorded, false));
    if (change < count)
        pt_gap_costs_fill(correction->gap_costs, without_pauses, change, count,
                          pt_cost_model_estimate(model, recorded, true));
}

/* Charges no gap more than its part within the window. `start_ns` is as pt_correction_apply returns
 * it. */
static void clip_costs(struct pt_correction *correction, const struct pt_chunk *chunk,
                       uint64_t start_ns)
{
    uint64_t from_ns = correction->from_ns, to_ns = pt_corrected(correction, correction->to_ns);
    uint64_t unit_ns = chunk->head.unit_ns;
    size_t count = chunk->head.event_count;
    if (start_ns + chunk->times[0] * unit_ns >= from_ns &&
        start_ns + chunk->times[count - 1] * unit_ns <= to_ns)
        return;
    for (size_t i = 1; i < count; i++) {
        uint64_t begin_ns = MAX(start_ns + chunk->times[i - 1] * unit_ns, from_ns);
        uint64_t end_ns = MIN(start_ns + chunk->times[i] * unit_ns, to_ns);
        correction->gap_costs[i] =
            end_ns > begin_ns ? (uint32_t)MIN(correction->gap_costs[i], end_ns - begin_ns) : 0;
    }
}

void pt_correction_begin_thread(struct pt_correction *correction, const struct pt_trace *trace,
                                const struct pt_thread *thread)
{
    correction->taken_ns = 0;
    correction->model = pt_cost_model_of(trace, thread->process);
    if (correction->times)
        return;
    correction->gap_costs = pt_alloc(PT_CHUNK_WORDS_MAX, sizeof *correction->gap_costs);
    correction->times = pt_resize(NULL, PT_CHUNK_WORDS_MAX, sizeof *correction->times);
    correction->payload = pt_resize(NULL, PT_CHUNK_WORDS_MAX, sizeof *correction->payload);
}

uint64_t pt_correction_apply(struct pt_correction *correction, struct pt_chunk *chunk,
                             const struct pt_timing_events *timing, uint64_t start_ns, bool follows)
{
    size_t count = chunk->head.event_count;
    uint64_t corrected_start_ns = pt_corrected(correction, start_ns);
    const struct pt_chunk recorded = *chunk;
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
    take_pauses(&pass, timing);
    correction->previous_ns = time_of(&pass, count - 1);
    chunk->payload = correction->payload;
    if (pass.taken_units) {
        move_events(&pass, count);
        chunk->times = correction->times;
    }
    corrected_start_ns -= pass.leading_ns;
    estimate_costs(correction, &recorded, chunk);
    clip_costs(correction, chunk, corrected_start_ns);
    return corrected_start_ns;
}

void pt_correction_release(struct pt_correction *correction)
{
    free(correction->gap_costs);
    free(correction->times);
    free(correction->payload);
}
