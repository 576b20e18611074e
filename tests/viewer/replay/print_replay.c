/* Prints all that a sink is told. Usage: print_replay MIN_DURATION_NS TRACE... */
#include "viewer/replay/replay.h"
#include "viewer/trace/open.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const struct pt_function *functions;

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    (void)sink;
    printf("%" PRIu64 " enter %s\n", frame->start_ns, functions[frame->function].name);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    static const char *const endings[] = {"exit", "unwind", "suspend", "clip", "unfinished"};
    (void)sink;
    printf("%" PRIu64 " %s %s\n", end_ns, endings[ending], functions[frame->function].name);
}

static uint64_t subject_of(const struct pt_event *event)
{
    if (event->type == PT_EVENT_LINE)
        return event->line.number;
    return event->type == PT_EVENT_SWITCH ? event->stack_id : event->block.address;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    bool is_line = event->type == PT_EVENT_LINE;
    (void)sink;
    printf("%" PRIu64 " %s %" PRIu64 " in %s\n", event->time_ns, is_line ? "line" : "event",
           subject_of(event), functions[frame->function].name);
}

int main(int argc, char **argv)
{
    struct pt_input input = {argc > 2 ? pt_trace_open(argv + 2, NULL) : NULL};
    if (!input.trace)
        return PT_EXIT_FAILED;
    input.selection.min_duration_ns = strtoull(argv[1], NULL, 10);
    functions = input.trace->functions.items;
    pt_replay(&input, &(struct pt_sink){.enter = on_enter, .leave = on_leave, .event = on_event});
    return pt_trace_close(input.trace, PT_EXIT_DONE);
}
