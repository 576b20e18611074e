#include "viewer/replay/detached_selection.h"

#include "viewer/output/message.h"
#include "viewer/output/units.h"
#include "viewer/replay/detached.h"
#include "viewer/replay/replay.h"

#include <sys/param.h>

/* The span's own reading of the clock comes a little before its frame's. */
#define START_MARGIN_NS 1000000

struct end_finder {
    struct pt_sink sink;
    const struct pt_piece *span;
    uint64_t start_ns, end_ns;
    bool is_found;
};

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct end_finder *finder = (struct end_finder *)sink;
    if (event->type != PT_EVENT_DETACHED_SPAN || event->detached->thread != finder->span->thread ||
        event->detached->frame.origin != finder->span->id)
        return;
    finder->start_ns = MIN(finder->start_ns, event->detached->start_ns);
    finder->end_ns = event->time_ns;
    finder->is_found = true;
}

static bool has_found(struct pt_sink *sink)
{
    return ((struct end_finder *)sink)->is_found;
}

/* Any thread of the process may have ended it. Without an end it lasts as long as the process. */
static struct end_finder find_end(const struct pt_input *input, const struct pt_piece *span)
{
    const struct pt_process *process = span->thread->process;
    struct end_finder finder = {
        .sink = {.leave = pt_sink_ignore_leave,
                 .event = on_event,
                 .has_failed = has_found,
                 .event_types = PT_EVENT_BIT(PT_EVENT_DETACHED_SPAN)},
        .span = span,
        .start_ns = span->began_ns,
        .end_ns = process->end_ns,
    };
    uint64_t from_ns = span->began_ns - MIN(span->began_ns, START_MARGIN_NS);
    size_t own = (size_t)(span->thread - process->threads);
    for (size_t i = 0; i < process->thread_count && !finder.is_found; i++) {
        struct pt_input rest = {input->trace, .jobs = input->jobs, .reported_no_match = true};
        rest.selection.only_thread = &process->threads[(own + i) % process->thread_count];
        rest.selection.from = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = from_ns};
        pt_replay(&rest, &finder.sink);
    }
    return finder;
}

void pt_select_detached_span(struct pt_input *input, const struct pt_piece *span)
{
    struct pt_selection *selection = &input->selection;
    struct end_finder found = find_end(input, span);
    selection->only_thread = span->thread;
    if (pt_moment_in_trace(selection->from, input->trace, 0) < found.start_ns)
        selection->from = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = found.start_ns};
    if (pt_moment_in_trace(selection->to, input->trace, UINT64_MAX) > found.end_ns)
        selection->to = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = found.end_ns + 1};
    pt_say(
        "the span %s %s %s and does not nest with the calls, so this is all that %s did meanwhile",
        input->trace->functions.items[span->function].name,
        found.is_found ? "took" : "had not ended after",
        pt_show_duration(found.end_ns - found.start_ns).text, span->thread->name);
}
