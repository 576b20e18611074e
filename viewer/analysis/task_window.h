/* Which tasks were under way at --from. The events that say so lie before the window. */
#pragma once

#include "viewer/replay/replay.h"

struct pt_task_window {
    uint64_t from_ns;
    struct pt_keys places; /* a thread and a depth */
    uint64_t *tasks;       /* by place */
};

/* Replays what comes before the input's window. */
struct pt_task_window pt_task_window_find(const struct pt_input *input);
void pt_task_window_release(struct pt_task_window *window);

/* The task of the frame that was then open at `depth`; for depth 0, the running one. 0 is none. */
uint64_t pt_task_window_at(const struct pt_task_window *window, const struct pt_thread *thread,
                           uint32_t depth);
