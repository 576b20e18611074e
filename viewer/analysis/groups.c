#include "viewer/analysis/groups.h"

#include "viewer/base/order.h"

const char *pt_tracked_grouping_name(size_t index)
{
    return index <= PT_BY_TASK ? pt_grouping_name(index) : NULL;
}

struct pt_group_tracker pt_group_tracker_make(const struct pt_input *input,
                                              enum pt_grouping grouping)
{
    struct pt_group_tracker tracker = {grouping};
    if (grouping == PT_BY_TASK)
        tracker.window = pt_task_window_find(input);
    return tracker;
}

void pt_group_tracker_release(struct pt_group_tracker *tracker)
{
    pt_task_window_release(&tracker->window);
}

void pt_group_tracker_begin_thread(struct pt_group_tracker *tracker, const struct pt_thread *thread)
{
    enum pt_grouping by = tracker->grouping;
    tracker->running = (struct pt_group_key){
        .rank = by == PT_BY_RUN ? 0 : thread->process->identity->rank,
        .process = by == PT_BY_RUN || by == PT_BY_RANK ? NULL : thread->process,
        .thread = by == PT_BY_THREAD || by == PT_BY_TASK ? thread : NULL,
        .task = by == PT_BY_TASK ? pt_task_window_at(&tracker->window, thread, 0) : 0,
    };
}

struct pt_group_key pt_group_tracker_find(const struct pt_group_tracker *tracker,
                                          const struct pt_frame *frame)
{
    struct pt_group_key key = tracker->running;
    if (frame->beginning == PT_BEGAN_OPEN && frame->start_ns &&
        frame->start_ns == tracker->window.from_ns)
        key.task = pt_task_window_at(&tracker->window, key.thread, frame->depth);
    return key;
}

int pt_group_keys_compare(const struct pt_group_key *a, const struct pt_group_key *b)
{
    int order = PT_COMPARE(a->rank, b->rank);
    if (!order)
        order = PT_COMPARE((uintptr_t)a->process, (uintptr_t)b->process);
    if (!order)
        order = PT_COMPARE((uintptr_t)a->thread, (uintptr_t)b->thread);
    return order ? order : PT_COMPARE(a->task, b->task);
}
