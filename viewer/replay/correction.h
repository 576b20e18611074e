/* The stage that takes the tracer's own time out of a thread's events, before they become calls.
 *
 * It moves each event earlier by all the time that the tracer had taken by then, so every duration
 * that is worked out later shrinks by just what fell within it. Of the gap between two events it
 * takes at most the whole, so times stay in order and no duration is negative.
 *
 * Time is taken only within the selected window. The window's start so keeps its place, and its
 * end moves like any other moment.
 *
 * Recording each event has a cost too, which can only be estimated. That cost stays in the times.
 * The stage works out how much of it lies in each gap, and the replay gives sinks the running total
 * beside every time, so that they can report both figures. It too is counted only in the window. */
#pragma once

#include "viewer/replay/cost_model.h"
#include "viewer/replay/timing_events.h"

/* Set the window, and zero the rest. All times are the trace's, as measured. */
struct pt_correction {
    uint64_t from_ns, to_ns;
    uint64_t taken_ns;    /* from the current thread, so far */
    uint64_t previous_ns; /* of the event before the next chunk */
    struct pt_cost_model model;
    /* For each event of the last chunk, the ns that tracing cost in the gap before it. They are all
     * 0 until a chunk is corrected. */
    uint32_t *gap_costs;
    uint32_t *times;
    uint64_t *payload;
};

void pt_correction_begin_thread(struct pt_correction *correction, const struct pt_trace *trace,
                                const struct pt_thread *thread);

/* Corrects the thread's next chunk, which starts at `start_ns`, and returns the time that its
 * events now count from, modulo 2^64. `follows` says that no chunk is missing before it. A tracer
 * pause's payload becomes the time that was taken for it. The chunk lasts until the next call. */
uint64_t pt_correction_apply(struct pt_correction *correction, struct pt_chunk *chunk,
                             const struct pt_timing_events *timing, uint64_t start_ns,
                             bool follows);

/* Corrects the window's end, or a moment that is not before the last chunk's end. */
static inline uint64_t pt_corrected(const struct pt_correction *correction, uint64_t time_ns)
{
    return time_ns - correction->taken_ns;
}

void pt_correction_release(struct pt_correction *correction);
