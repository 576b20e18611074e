#include "viewer/export/timeline/task_survey.h"

#include "viewer/base/memory.h"
#include "viewer/base/order.h"
#include "viewer/export/timeline/canvas.h"

#include <sys/param.h>

#define FIRST_PRUNING 32768
/* Task ids are dense, so a bitmap remembers which tasks were left out. A task whose id is too
 * large for the bitmap is kept until its process ends. */
#define REMEMBERED_IDS (UINT64_C(1) << 28)

struct surveyor {
    struct pt_sink sink;
    struct pt_input *input;
    struct pt_task_survey survey;
    uint64_t limit;
    size_t next_pruning; /* at this many tasks */
    const struct pt_thread *thread;
    uint8_t *pruned; /* by id, for the current process */
    size_t pruned_size;
    uint64_t running, running_since_ns;
};

struct key {
    const struct pt_process *process;
    uint64_t id;
};

uint64_t pt_task_horizon(const struct pt_input *input, const struct pt_process *process)
{
    return MIN(process->end_ns, pt_moment_in_trace(input->selection.to, input->trace, UINT64_MAX));
}

static int compare_lives(const void *left, const void *right)
{
    const struct pt_task *a = left, *b = right;
    uint64_t a_ns = a->end_ns - a->start_ns, b_ns = b->end_ns - b->start_ns;
    if (a_ns != b_ns)
        return a_ns > b_ns ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return PT_COMPARE(a->id, b->id);
}

static void remember_pruned(struct surveyor *surveyor, uint64_t id)
{
    while (surveyor->pruned_size <= id / 8)
        PT_APPEND(surveyor->pruned, surveyor->pruned_size) = 0;
    surveyor->pruned[id / 8] |= 1 << id % 8;
}

/* Among the tasks that can have no more events, keeps those that lived longest. The process
 * `current` is still being replayed. */
static void prune(struct surveyor *surveyor, const struct pt_process *current)
{
    struct pt_task_survey *survey = &surveyor->survey;
    size_t count = survey->keys.count, kept = 0, settled = 0;
    if (count <= surveyor->limit)
        return;
    qsort(survey->tasks, count, sizeof *survey->tasks, compare_lives);
    pt_keys_release(&survey->keys);
    for (size_t i = 0; i < count; i++) {
        const struct pt_task *task = &survey->tasks[i];
        bool is_settled =
            task->process != current || (task->has_ended && task->id < REMEMBERED_IDS);
        if (!is_settled || settled++ < surveyor->limit) {
            pt_keys_add(&survey->keys, &(struct key){task->process, task->id}, sizeof(struct key));
            survey->tasks[kept++] = *task;
            continue;
        }
        if (task->process == current)
            remember_pruned(surveyor, task->id);
        free(task->name);
        survey->left_out++;
    }
    surveyor->next_pruning = MAX(kept + kept / 2, FIRST_PRUNING);
}

/* The task, with its life stretched to `time_ns`; NULL if it has been left out. */
static struct pt_task *sight(struct surveyor *surveyor, uint64_t id, uint64_t time_ns)
{
    struct pt_task_survey *survey = &surveyor->survey;
    const struct pt_process *process = surveyor->thread->process;
    if (survey->keys.count == surveyor->next_pruning)
        prune(surveyor, process);
    if (!id || (id / 8 < surveyor->pruned_size && surveyor->pruned[id / 8] >> id % 8 & 1))
        return NULL;
    size_t count = survey->keys.count;
    uint32_t index = pt_keys_add(&survey->keys, &(struct key){process, id}, sizeof(struct key));
    if (index == count)
        PT_APPEND(survey->tasks, count) =
            (struct pt_task){process, id, .start_ns = time_ns,
                             .end_ns = MAX(time_ns, pt_task_horizon(surveyor->input, process))};
    struct pt_task *task = &survey->tasks[index];
    task->start_ns = MIN(task->start_ns, time_ns);
    return task;
}

static void stop_running(struct surveyor *surveyor, uint64_t time_ns)
{
    struct pt_task *task = sight(surveyor, surveyor->running, time_ns);
    surveyor->running = 0;
    if (!task)
        return;
    task->runs++;
    task->ran_ns += time_ns - surveyor->running_since_ns;
    task->idle_ns = MAX(task->idle_ns, time_ns);
    task->end_ns = MAX(task->end_ns, time_ns);
    task->has_moved |= task->runner && task->runner != surveyor->thread;
    task->runner = surveyor->thread;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct surveyor *surveyor = (struct surveyor *)sink;
    if (!pt_event_is_about_task(event))
        return;
    if (event->type == PT_EVENT_TASK_RUN) {
        stop_running(surveyor, event->time_ns);
        surveyor->running = event->task.id;
        surveyor->running_since_ns = event->time_ns;
    }
    struct pt_task *task = sight(surveyor, event->task.id, event->time_ns);
    if (!task)
        return;
    if (event->type == PT_EVENT_TASK_END) {
        task->has_ended = true;
        task->end_ns = MAX(task->idle_ns, event->time_ns);
    } else if (event->type == PT_EVENT_TASK_NAME && event->time_ns >= task->named_ns) {
        free(task->name);
        task->name = pt_strdup(event->task.name);
        task->named_ns = event->time_ns;
    }
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct surveyor *surveyor = (struct surveyor *)sink;
    if (surveyor->thread && surveyor->thread->process != thread->process)
        surveyor->pruned_size = 0;
    surveyor->thread = thread;
}

static void on_end_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct surveyor *surveyor = (struct surveyor *)sink;
    stop_running(surveyor, MAX(surveyor->running_since_ns,
                               pt_task_horizon(surveyor->input, thread->process)));
}

struct pt_task_survey pt_task_survey_run(struct pt_input *input, uint64_t limit)
{
    struct surveyor surveyor = {
        .sink = {on_begin_thread, NULL, pt_sink_ignore_leave, on_event, on_end_thread},
        .input = input,
        .limit = limit,
        .next_pruning = MAX(limit + 1, FIRST_PRUNING),
    };
    const char *earlier = pt_progress_name("finding tasks");
    pt_replay(input, &surveyor.sink);
    pt_progress_name(earlier);
    prune(&surveyor, NULL);
    free(surveyor.pruned);
    return surveyor.survey;
}

struct pt_task *pt_task_survey_find(const struct pt_task_survey *survey,
                                    const struct pt_process *process, uint64_t id)
{
    uint32_t index = pt_keys_find(&survey->keys, &(struct key){process, id}, sizeof(struct key));
    return index == PT_NO_KEY ? NULL : &survey->tasks[index];
}

void pt_task_survey_release(struct pt_task_survey *survey)
{
    for (size_t i = 0; i < survey->keys.count; i++) {
        free(survey->tasks[i].name);
        free(survey->tasks[i].awaits);
    }
    pt_keys_release(&survey->keys);
    free(survey->tasks);
}
