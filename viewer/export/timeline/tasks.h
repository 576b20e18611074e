/* Draws a track for each asyncio task: its life, and within that when it ran and when it waited.
 * Within a wait it draws the stack of calls that the task is suspended in. */
#pragma once

#include "viewer/export/timeline/canvas.h"
#include "viewer/export/timeline/task_survey.h"

/* Zero-initialized, it is ready. */
struct pt_tasks {
    struct pt_task_survey survey; /* made at the first event, so that other traces don't pay */
    bool is_surveyed;
    struct pt_task *running;
    uint64_t running_since_ns;
};

/* Takes any of the four task events. `frame` is the innermost that is drawn, or the root. */
void pt_tasks_draw(struct pt_tasks *tasks, struct pt_canvas *canvas, const struct pt_frame *frame,
                   const struct pt_event *event);
/* Takes a PT_EVENT_TASK_AWAITS. */
void pt_tasks_note_await(struct pt_tasks *tasks, const struct pt_event *event);
void pt_tasks_end_thread(struct pt_tasks *tasks, struct pt_canvas *canvas);

/* Forgets what was drawn, for another pass. */
void pt_tasks_rewind(struct pt_tasks *tasks);
