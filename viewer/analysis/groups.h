/* The groups that --by forms, for sinks that keep the figures of all groups in one table. */
#pragma once

#include "viewer/analysis/profile.h"
#include "viewer/analysis/task_window.h"

/* What the grouping does not tell apart is zero, so groups can be compared as bytes. */
struct pt_group_key {
    int64_t rank; /* negative outside a launcher */
    const struct pt_process *process;
    const struct pt_thread *thread;
    uint64_t task; /* 0 for what the thread ran outside any task */
};

/* Follows a replay, to tell which group a frame belongs to. A copy follows another replay, and
 * only the original is released. */
struct pt_group_tracker {
    enum pt_grouping grouping;
    struct pt_task_window window;
    struct pt_group_key running;
};

/* Like pt_grouping_name, for the groupings that a tracker knows. */
const char *pt_tracked_grouping_name(size_t index);

struct pt_group_tracker pt_group_tracker_make(const struct pt_input *input,
                                              enum pt_grouping grouping);
void pt_group_tracker_release(struct pt_group_tracker *tracker);

void pt_group_tracker_begin_thread(struct pt_group_tracker *tracker,
                                   const struct pt_thread *thread);

static inline void pt_group_tracker_note(struct pt_group_tracker *tracker,
                                         const struct pt_event *event)
{
    if (tracker->grouping == PT_BY_TASK)
        pt_event_changes_task(event, &tracker->running.task);
}

/* The group of a frame that is being entered. */
struct pt_group_key pt_group_tracker_find(const struct pt_group_tracker *tracker,
                                          const struct pt_frame *frame);

/* The order of the trace: by rank, process, thread and task. */
int pt_group_keys_compare(const struct pt_group_key *a, const struct pt_group_key *b);
