#include "viewer/replay/replay.h"

#include "viewer/base/memory.h"
#include "viewer/output/units.h"
#include "viewer/replay/calls.h"
#include "viewer/replay/correction.h"
#include "viewer/replay/feed.h"
#include "viewer/replay/folding.h"
#include "viewer/replay/inheritance.h"
#include "viewer/trace/clocks.h"
#include "viewer/trace/drift.h"
#include "viewer/trace/locate.h"
#include "viewer/trace/losses.h"

#include <inttypes.h>
#include <sys/param.h>

/* The chunks of one thread that the window needs: `first` up to, but not including, `end`. */
struct part {
    const struct pt_thread *thread;
    size_t first, end;
    bool inherits;    /* it goes through the inheritance stage, which also needs chunk 0 */
    bool looks_ahead; /* the window ends between two chunks, so maybe in a pause that `end` holds */
};

struct replay {
    struct pt_trace *trace;
    unsigned options;
    uint64_t from_ns, to_ns;
    struct part *parts;
    size_t part_count;
    struct pt_feed_item *items;
    size_t item_count;
    struct pt_feed *feed;
    uint64_t events_done, events_planned;
    struct pt_correction correction;
    struct pt_calls calls;
    struct pt_sink *sink, *inheritance; /* the second leads to the first */
    struct pt_sink *filter;             /* which is `sink`, or NULL */
    uint32_t *bent_times;               /* of the current chunk, if its clock drifts */
    bool stopped;
};

/* How far one thread has come. */
struct cursor {
    const struct pt_thread *thread;
    uint64_t time_ns;       /* of the last event */
    uint64_t next_sequence; /* of the chunk that carries on from there, or NO_SEQUENCE */
    bool abandoned;
};

#define NO_SEQUENCE UINT64_MAX

static bool is_past(const struct pt_thread *thread, size_t chunk, uint64_t to_ns)
{
    uint64_t start_ns =
        pt_clocks_convert(thread->process, thread->recorded->chunks[chunk].start_ns);
    return start_ns >= to_ns && start_ns <= PT_TIME_MAX;
}

bool pt_replay_has_thread(const struct pt_input *input, const struct pt_thread *thread)
{
    uint64_t to_ns = pt_moment_in_trace(input->selection.to, input->trace, UINT64_MAX);
    return pt_selection_has_thread(&input->selection, thread) && thread->recorded->chunk_count &&
           pt_moment_in_trace(input->selection.from, input->trace, 0) < to_ns &&
           !is_past(thread, 0, to_ns);
}

static void plan_chunk(struct replay *replay, const struct pt_thread *thread, size_t index)
{
    const struct pt_chunk_ref *ref = &thread->recorded->chunks[index];
    PT_APPEND(replay->items, replay->item_count) =
        (struct pt_feed_item){thread->process->image, ref};
    replay->events_planned += ref->event_count;
}

static void plan_thread(struct replay *replay, const struct pt_thread *thread)
{
    const struct pt_chunk_ref *chunks = thread->recorded->chunks;
    struct part part = {thread};
    uint64_t from_ns = replay->options & PT_REPLAY_KILLED_ENDS ? UINT64_MAX : replay->from_ns;
    for (; part.end < thread->recorded->chunk_count && !is_past(thread, part.end, replay->to_ns);
         part.end++) {
        uint64_t start_ns = pt_clocks_convert(thread->process, chunks[part.end].start_ns);
        if (start_ns < from_ns && chunks[part.end].whole_stack)
            part.first = part.end;
    }
    part.inherits = replay->options & PT_REPLAY_WITHOUT_INHERITED && pt_inheritance_applies(thread);
    part.looks_ahead =
        replay->options & PT_REPLAY_WITHOUT_TRACER && part.end < thread->recorded->chunk_count &&
        pt_clocks_convert(thread->process, chunks[part.end - 1].end_ns) < replay->to_ns;
    PT_APPEND(replay->parts, replay->part_count) = part;
    if (part.inherits && part.first)
        plan_chunk(replay, thread, 0);
    for (size_t i = part.first; i < part.end + part.looks_ahead; i++)
        plan_chunk(replay, thread, i);
}

/* As far as can be told. One whose last events are missing has no last place to show. */
static bool was_killed(const struct pt_process *process)
{
    const struct pt_image_facts *facts = process->facts;
    return !facts->complete && !facts->stopped && !facts->tail_missing && !process->is_running &&
           !process->was_replaced;
}

static void plan(struct replay *replay, const struct pt_input *input)
{
    for (size_t p = 0; p < replay->trace->process_count; p++) {
        const struct pt_process *process = &replay->trace->processes[p];
        if (replay->options & PT_REPLAY_KILLED_ENDS && !was_killed(process))
            continue;
        for (size_t t = 0; t < process->thread_count; t++)
            if (pt_replay_has_thread(input, &process->threads[t]))
                plan_thread(replay, &process->threads[t]);
    }
}

static void skip_chunk(struct replay *replay, struct cursor *cursor, const struct pt_chunk_ref *ref,
                       const char *cause)
{
    pt_trace_damaged(replay->trace, cursor->thread->process->facts->path,
                     "chunk %" PRIu32 " of thread %" PRIu32 " %s; skipped %s", ref->sequence,
                     cursor->thread->recorded->tid, cause,
                     pt_show_counted(ref->event_count, "event", "events").text);
    cursor->next_sequence = NO_SEQUENCE;
}

static void correct_window(struct replay *replay)
{
    if (replay->filter)
        pt_filter_move_end(replay->filter, pt_corrected(&replay->correction, replay->to_ns));
}

/* Returns the time that the chunk's events count from. */
static uint64_t correct(struct replay *replay, struct pt_chunk *chunk, uint64_t start_ns,
                        bool follows)
{
    if (!(replay->options & PT_REPLAY_WITHOUT_TRACER))
        return start_ns;
    start_ns = pt_correction_apply(&replay->correction, chunk, start_ns, follows);
    correct_window(replay);
    return start_ns;
}

static void replay_chunk(struct replay *replay, struct cursor *cursor,
                         const struct pt_chunk_ref *ref)
{
    struct pt_chunk chunk;
    enum pt_read_status status = pt_feed_next(replay->feed, &chunk);
    uint64_t start_ns = pt_clocks_convert(cursor->thread->process, ref->start_ns);
    if (cursor->abandoned)
        return;
    if (status == PT_READ_NO_MEMORY)
        pt_allocated(NULL);
    if (status == PT_READ_DISCARDED) {
        pt_losses_add_overtaken(replay->trace);
        cursor->next_sequence = NO_SEQUENCE;
        return;
    }
    if (status != PT_READ_OK) {
        char *cause = pt_format("can't be read (%s)", pt_read_status_text(status));
        skip_chunk(replay, cursor, ref, status == PT_READ_DAMAGED ? "is damaged" : cause);
        free(cause);
        return;
    }
    if (start_ns > PT_TIME_MAX || start_ns < cursor->time_ns) {
        skip_chunk(replay, cursor, ref, "has an impossible time");
        return;
    }
    pt_drift_bend(cursor->thread->process->drift, &chunk, replay->bent_times);
    /* Nothing is known of the time in a gap, so no frame spans it. */
    bool follows = ref->sequence == cursor->next_sequence;
    if (!follows) {
        const struct pt_correction *correction = &replay->correction;
        pt_calls_close_all(&replay->calls, pt_corrected(correction, cursor->time_ns),
                           PT_ENDED_CLIPPED);
        pt_calls_open_stated(&replay->calls, &chunk, pt_corrected(correction, start_ns));
    }
    cursor->time_ns = start_ns + (pt_chunk_end_ns(&chunk.head) - chunk.head.start_ns);
    cursor->next_sequence = (uint64_t)ref->sequence + 1;
    start_ns = correct(replay, &chunk, start_ns, follows);
    cursor->abandoned = !pt_calls_follow(&replay->calls, &chunk, start_ns);
    if (cursor->abandoned)
        pt_trace_damaged(replay->trace, cursor->thread->process->facts->path,
                         "thread %" PRIu32 " goes deeper than the limit of %s frames; skipped the "
                         "rest of it",
                         cursor->thread->recorded->tid, pt_show_count(PT_DEPTH_MAX).text);
}

/* Only for the part of a pause that is within the window, so damage here is no loss. */
static void look_ahead(struct replay *replay, const struct cursor *cursor,
                       const struct pt_chunk_ref *ref)
{
    struct pt_chunk chunk;
    uint64_t start_ns = pt_clocks_convert(cursor->thread->process, ref->start_ns);
    if (pt_feed_next(replay->feed, &chunk) == PT_READ_OK &&
        ref->sequence == cursor->next_sequence && start_ns >= cursor->time_ns &&
        cursor->time_ns < replay->to_ns)
        correct(replay, &chunk, start_ns, true);
    replay->events_done += ref->event_count;
}

static void close_thread(struct replay *replay, const struct cursor *cursor,
                         const struct part *part)
{
    const struct pt_process *process = part->thread->process;
    const struct pt_image_thread *recorded = part->thread->recorded;
    uint64_t end_ns = cursor->time_ns;
    enum pt_ending ending = PT_ENDED_CLIPPED;
    if (part->end < recorded->chunk_count) {
        if (recorded->chunks[part->end].sequence == cursor->next_sequence)
            end_ns = MAX(end_ns, replay->to_ns);
    } else if (cursor->next_sequence != NO_SEQUENCE && !process->facts->damage_count) {
        /* After damage to the file's structure, any thread may have had more chunks. */
        end_ns = MAX(end_ns, process->end_ns);
        ending = PT_ENDED_UNFINISHED;
    }
    pt_calls_close_all(&replay->calls, pt_corrected(&replay->correction, end_ns), ending);
}

static void replay_thread(struct replay *replay, const struct part *part)
{
    const struct pt_thread *thread = part->thread;
    const struct pt_chunk_ref *chunks = thread->recorded->chunks;
    struct pt_sink *sink = part->inherits ? replay->inheritance : replay->sink;
    struct cursor cursor = {thread, .next_sequence = NO_SEQUENCE};
    replay->calls.sink = sink;
    pt_correction_begin_thread(&replay->correction);
    correct_window(replay);
    pt_calls_begin_thread(&replay->calls, thread);
    if (sink->begin_thread)
        sink->begin_thread(sink, thread);
    if (part->inherits && part->first) {
        replay_chunk(replay, &cursor, &chunks[0]);
        replay->events_done += chunks[0].event_count;
    }
    for (size_t i = part->first; i < part->end && !replay->stopped; i++) {
        const struct pt_chunk_ref *ref = &chunks[i];
        replay_chunk(replay, &cursor, ref);
        replay->events_done += ref->event_count;
        pt_progress_show(replay->events_done, replay->events_planned);
        replay->stopped = sink->has_failed && sink->has_failed(sink);
    }
    if (part->looks_ahead && !replay->stopped)
        look_ahead(replay, &cursor, &chunks[part->end]);
    close_thread(replay, &cursor, part);
    if (sink->end_thread)
        sink->end_thread(sink, thread);
    if (replay->calls.met_unknown_symbol)
        pt_trace_damaged(replay->trace, thread->process->facts->path,
                         "some functions' names are missing; they are shown as %s",
                         replay->trace->functions.items[PT_UNKNOWN_FUNCTION].name);
}

static void replay_parts(struct replay *replay, const struct pt_input *input, struct pt_sink *sink)
{
    const struct pt_functions *functions = &replay->trace->functions;
    bool *folds = input->selection.show_importlib ? NULL : pt_folding_match_importlib(functions);
    replay->sink = sink;
    replay->inheritance = pt_inheritance_new(functions->count, sink);
    replay->correction = (struct pt_correction){replay->from_ns, replay->to_ns};
    replay->calls = (struct pt_calls){
        .folds = folds,
        .open_counts = pt_alloc(functions->count, sizeof(uint32_t)),
    };
    replay->bent_times = pt_resize(NULL, PT_CHUNK_WORDS_MAX, sizeof *replay->bent_times);
    replay->feed = pt_feed_start(replay->items, replay->item_count, input->jobs);
    for (size_t i = 0; i < replay->part_count && !replay->stopped; i++)
        replay_thread(replay, &replay->parts[i]);
    pt_feed_stop(replay->feed);
    pt_calls_release(&replay->calls);
    pt_correction_release(&replay->correction);
    pt_inheritance_free(replay->inheritance);
    free(replay->bent_times);
    free(folds);
    pt_progress_clear();
}

/* Returns whether anything matched: a frame or, without patterns, an allocation outside any. */
static bool replay_filtered(struct replay *replay, const struct pt_input *input,
                            struct pt_sink *sink)
{
    const struct pt_selection *selection = &input->selection;
    bool *keeps = pt_selection_match_functions(selection, &input->trace->functions);
    struct pt_filter_rules rules = {keeps, replay->from_ns, replay->to_ns, selection->max_depth,
                                    selection->min_duration_ns};
    replay->filter = pt_filter_new(&rules, sink);
    replay_parts(replay, input, replay->filter);
    free(keeps);
    struct pt_filter_counts counts = pt_filter_finish(replay->filter);
    return counts.kept || (counts.allocations && !selection->include && !selection->exclude);
}

void pt_replay(struct pt_input *input, struct pt_sink *sink)
{
    pt_replay_with(input, sink, 0);
}

void pt_replay_with(struct pt_input *input, struct pt_sink *sink, unsigned options)
{
    const struct pt_selection *selection = &input->selection;
    struct replay replay = {
        .trace = input->trace,
        .options = options,
        .from_ns = pt_moment_in_trace(selection->from, input->trace, 0),
        .to_ns = pt_moment_in_trace(selection->to, input->trace, UINT64_MAX),
    };
    plan(&replay, input);
    bool matched = replay.part_count;
    if (matched && pt_selection_drops_frames(selection))
        matched = replay_filtered(&replay, input, sink);
    else if (matched)
        replay_parts(&replay, input, sink);
    if (!matched && !input->said_nothing && pt_selection_is_partial(selection)) {
        pt_say("the selection matches nothing; the trace lasts %s, and 'pytrace info' lists its "
               "processes and threads",
               pt_show_duration(input->trace->duration_ns).text);
        input->said_nothing = true;
    }
    free(replay.parts);
    free(replay.items);
}

void pt_sink_ignore_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                          enum pt_ending ending)
{
}
