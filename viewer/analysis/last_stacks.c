#include "viewer/analysis/last_stacks.h"

#include "viewer/base/memory.h"
#include "viewer/trace/clocks.h"

struct finder {
    struct pt_sink sink;
    struct pt_last_stacks found;
    uint64_t to_ns;
    const struct pt_thread *thread; /* NULL once its stack is known, or if that is not wanted */
    bool is_idle;
};

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct finder *finder = (struct finder *)sink;
    finder->thread = thread->process->end_ns < finder->to_ns ? thread : NULL;
    finder->is_idle = false;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    (void)frame;
    if (event->type == PT_EVENT_WAIT && event->wait.is_unfinished)
        ((struct finder *)sink)->is_idle = event->wait.is_idle;
}

/* The innermost of the unfinished frames is left first. */
static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct finder *finder = (struct finder *)sink;
    const struct pt_thread *thread = finder->thread;
    if (ending != PT_ENDED_UNFINISHED || !thread)
        return;
    size_t depth = frame->depth;
    uint32_t *functions = pt_alloc(depth, sizeof *functions);
    for (; frame->depth; frame--)
        functions[frame->depth - 1] = frame->function;
    const struct pt_chunk_ref *last = &thread->recorded->chunks[thread->recorded->chunk_count - 1];
    PT_APPEND(finder->found.threads, finder->found.thread_count) = (struct pt_last_stack){
        thread, pt_clocks_convert(thread->process, last->end_ns),
        pt_keys_add(&finder->found.stacks, functions, depth * sizeof *functions), finder->is_idle};
    free(functions);
    finder->thread = NULL;
}

struct pt_last_stacks pt_last_stacks_find(const struct pt_input *input)
{
    struct finder finder = {
        .sink = {.begin_thread = on_begin_thread,
                 .leave = on_leave,
                 .event = on_event,
                 .event_types = PT_EVENT_BIT(PT_EVENT_WAIT)},
        .to_ns = pt_moment_in_trace(input->selection.to, input->trace, UINT64_MAX),
    };
    struct pt_input whole = *input;
    whole.selection.from = whole.selection.to = (struct pt_moment){0};
    whole.selection.min_duration_ns = whole.selection.max_depth = 0;
    whole.reported_no_match = true;
    pt_replay_with(&whole, &finder.sink, PT_REPLAY_KILLED_ENDS);
    return finder.found;
}

uint32_t pt_last_stack_function(const struct pt_last_stacks *found, uint32_t stack, size_t level)
{
    uint32_t function;
    memcpy(&function, found->stacks.keys[stack].bytes + level * sizeof function, sizeof function);
    return function;
}

void pt_last_stacks_release(struct pt_last_stacks *found)
{
    free(found->threads);
    pt_keys_release(&found->stacks);
}
