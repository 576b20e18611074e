/* A frame's `data` is its task. */
#include "viewer/analysis/task_window.h"

#include "viewer/base/memory.h"

struct finder {
    struct pt_sink sink;
    struct pt_task_window window;
    const struct pt_thread *thread;
    uint64_t running;
};

static void note(struct finder *finder, uint32_t depth, uint64_t task)
{
    const uint64_t place[] = {(uintptr_t)finder->thread, depth};
    size_t count = finder->window.places.count;
    if (task && pt_keys_claim(&finder->window.places, place, sizeof place))
        PT_APPEND(finder->window.tasks, count) = task;
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct finder *finder = (struct finder *)sink;
    finder->thread = thread;
    finder->running = 0;
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    frame->data = ((struct finder *)sink)->running;
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct finder *finder = (struct finder *)sink;
    if (end_ns == finder->window.from_ns)
        note(finder, frame->depth, frame->data);
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    pt_event_changes_task(event, &((struct finder *)sink)->running);
}

static void on_end_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct finder *finder = (struct finder *)sink;
    note(finder, 0, finder->running);
}

struct pt_task_window pt_task_window_find(const struct pt_input *input)
{
    struct finder finder = {
        .sink = {on_begin_thread, on_enter, on_leave, on_event, on_end_thread},
        .window = {pt_moment_in_trace(input->selection.from, input->trace, 0)},
    };
    struct pt_input before = *input;
    before.selection.to = input->selection.from;
    before.selection.from = (struct pt_moment){0};
    before.selection.min_duration_ns = 0;
    before.reported_no_match = true;
    if (finder.window.from_ns)
        pt_replay_with(&before, &finder.sink, PT_REPLAY_WITHOUT_INHERITED);
    return finder.window;
}

void pt_task_window_release(struct pt_task_window *window)
{
    pt_keys_release(&window->places);
    free(window->tasks);
}

uint64_t pt_task_window_at(const struct pt_task_window *window, const struct pt_thread *thread,
                           uint32_t depth)
{
    const uint64_t place[] = {(uintptr_t)thread, depth};
    uint32_t number = pt_keys_find(&window->places, place, sizeof place);
    return number == PT_NO_KEY ? 0 : window->tasks[number];
}
