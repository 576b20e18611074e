/* Which tasks were under way at --from. The events that say so lie before the window. */
#pragma once

#include "viewer/replay/replay.h"

struct pt_task_window {
    uint64_t from_ns;
    struct pt_keys places; /* a thread and a depth */
    uint64_t *tasks;       /* by place */
};

/* The event's type if it is about a task, else 0. */
static inline unsigned pt_task_event_type(const struct pt_event *event)
{
    unsigned type = pt_tag_type(event->tag);
    return pt_tag_op(event->tag) == PT_OP_EXTENDED && pt_tag_payload_words(event->tag) &&
                   type >= PT_EVENT_TASK_CREATE && type <= PT_EVENT_TASK_NAME
               ? type
               : 0;
}

/* Replays what comes before the input's window. */
struct pt_task_window pt_task_window_find(const struct pt_input *input);
void pt_task_window_release(struct pt_task_window *window);

/* The task of the frame that was then open at `depth`; for depth 0, the running one. 0 is none. */
uint64_t pt_task_window_at(const struct pt_task_window *window, const struct pt_thread *thread,
                           uint32_t depth);
