#include "viewer/export/timeline/tasks.h"

#include "viewer/base/memory.h"

#include <inttypes.h>
#include <sys/param.h>

/* Perfetto takes far longer to open a track than a slice. */
#define TRACKS_MAX 10000
#define CATEGORY "task"
/* The stack of awaits lies within the task's life and its wait. */
#define AWAITS_MAX (PT_PERFETTO_MAX_DEPTH - 2)

static struct pt_slice_argument count_argument(const char *key, uint64_t count)
{
    return (struct pt_slice_argument){key, {PT_IS_INTEGER, .integer = (int64_t)count}};
}

/* Draws a slice from the end of the task's previous one until `end_ns`. */
static void draw_state(struct pt_canvas *canvas, struct pt_task *task, const char *state,
                       uint64_t end_ns)
{
    pt_canvas_offer(canvas,
                    &(struct pt_mark){task->track, state, CATEGORY, task->drawn_ns, end_ns});
    task->drawn_ns = MAX(task->drawn_ns, end_ns);
}

static void forget_awaits(struct pt_task *task)
{
    free(task->awaits);
    task->awaits = NULL;
    task->await_count = 0;
}

/* Each slice starts 1 ns after the one around it, as a writer requires. */
static void draw_awaits(struct pt_canvas *canvas, const struct pt_task *task, uint64_t start_ns,
                        uint64_t end_ns)
{
    const struct pt_function *functions = canvas->input->trace->functions.items;
    for (size_t i = 0; i < task->await_count; i++)
        pt_canvas_offer(canvas, &(struct pt_mark){task->track, functions[task->awaits[i]].name,
                                                  "await", ++start_ns, end_ns});
}

/* A task that ran on several threads gets no waiting slices. Threads are replayed one after
 * another, so what looks like a wait on one may contain a run on another. */
static void draw_wait(struct pt_canvas *canvas, struct pt_task *task, uint64_t end_ns)
{
    uint64_t start_ns = task->drawn_ns;
    if (task->has_moved) {
        task->drawn_ns = MAX(task->start_ns + 1, end_ns);
    } else {
        draw_state(canvas, task, "waiting", end_ns);
        draw_awaits(canvas, task, start_ns, end_ns);
    }
    forget_awaits(task);
}

static void draw_life(struct pt_canvas *canvas, struct pt_task *task)
{
    char *name =
        task->name && *task->name ? pt_strdup(task->name) : pt_format("task-%" PRIu64, task->id);
    uint64_t life_ns = task->end_ns - task->start_ns;
    const struct pt_slice_argument items[] = {
        count_argument("runs", task->runs),
        count_argument("ran_ns", task->ran_ns),
        count_argument("waited_ns", life_ns - MIN(life_ns, task->ran_ns)),
        {"unfinished", {PT_IS_TRUE}},
    };
    bool is_unfinished = !task->has_ended && task->end_ns < canvas->to_ns;
    task->track = pt_canvas_add_track(canvas, PT_TRACK_TASK, name, "").id;
    task->drawn_ns = task->start_ns + 1;
    struct pt_mark life = {task->track,
                           name,
                           CATEGORY,
                           task->start_ns,
                           MAX(task->end_ns, task->drawn_ns),
                           {items, PT_COUNT_OF(items) - !is_unfinished}};
    if (!canvas->is_sizing_pass)
        canvas->writer->slice(canvas->writer, &life);
    canvas->kept++;
    free(name);
    if (!task->runs)
        draw_wait(canvas, task, task->end_ns);
}

static void draw_arrow(struct pt_canvas *canvas, const struct pt_task *task, uint64_t time_ns)
{
    struct pt_timeline_writer *writer = pt_canvas_writer(canvas);
    writer->arrow(writer,
                  &(struct pt_arrow){PT_THREAD_TRACK, CATEGORY, task->track, time_ns, true});
    writer->arrow(writer, &(struct pt_arrow){task->track, CATEGORY, task->track, time_ns});
}

static void stop_running(struct pt_tasks *tasks, struct pt_canvas *canvas, uint64_t time_ns)
{
    struct pt_task *task = tasks->running;
    tasks->running = NULL;
    if (!task)
        return;
    draw_state(canvas, task, "running", time_ns);
    if (time_ns == task->idle_ns)
        draw_wait(canvas, task, task->end_ns);
}

void pt_tasks_draw(struct pt_tasks *tasks, struct pt_canvas *canvas, const struct pt_frame *frame,
                   const struct pt_event *event)
{
    if (!tasks->is_surveyed) {
        uint64_t share = MAX(pt_canvas_share(canvas), 1);
        tasks->survey = pt_task_survey_run(
            canvas->input, canvas->max_slices == UINT64_MAX ? share : MIN(share, TRACKS_MAX));
        tasks->is_surveyed = true;
    }
    if (event->type == PT_EVENT_TASK_RUN)
        stop_running(tasks, canvas, event->time_ns);
    struct pt_task *task =
        pt_task_survey_find(&tasks->survey, canvas->thread->process, event->task.id);
    if (!task)
        return;
    if (!task->track)
        draw_life(canvas, task);
    if (event->type == PT_EVENT_TASK_CREATE && frame->depth) {
        draw_arrow(canvas, task, event->time_ns);
    } else if (event->type == PT_EVENT_TASK_RUN) {
        draw_wait(canvas, task, event->time_ns);
        tasks->running = task;
        tasks->running_since_ns = event->time_ns;
    }
}

void pt_tasks_note_await(struct pt_tasks *tasks, const struct pt_event *event)
{
    struct pt_task *task = tasks->running;
    if (task && task->await_count < AWAITS_MAX)
        PT_APPEND(task->awaits, task->await_count) = event->awaiting_function;
}

void pt_tasks_end_thread(struct pt_tasks *tasks, struct pt_canvas *canvas)
{
    uint64_t horizon_ns = pt_task_horizon(canvas->input, canvas->thread->process);
    stop_running(tasks, canvas, MAX(tasks->running_since_ns, horizon_ns));
}

void pt_tasks_rewind(struct pt_tasks *tasks)
{
    for (size_t i = 0; i < tasks->survey.keys.count; i++)
        tasks->survey.tasks[i].track = 0;
}
