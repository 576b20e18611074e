#include "viewer/analysis/live_tasks.h"

#include "viewer/base/memory.h"

static uint64_t last_of_chain(const struct pt_live_tasks *tasks)
{
    return tasks->chain_length ? tasks->chain[tasks->chain_length - 1] : 0;
}

static void add(struct pt_live_tasks *tasks, uint64_t id)
{
    if (!tasks->count++)
        tasks->chain_length = 0;
    if (tasks->count == tasks->chain_length + 1 &&
        (!tasks->chain_length || tasks->running == last_of_chain(tasks)))
        PT_APPEND(tasks->chain, tasks->chain_length) = id;
}

/* Ends the chain at this task, if it is in it. Ids grow along the chain. */
static bool cut_chain_after(struct pt_live_tasks *tasks, uint64_t id)
{
    size_t low = 0, high = tasks->chain_length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tasks->chain[middle] == id) {
            tasks->chain_length = middle + 1;
            return true;
        }
        if (tasks->chain[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static void run(struct pt_live_tasks *tasks, uint64_t id)
{
    bool is_older = id && (!tasks->first_created || id < tasks->first_created);
    if (is_older && !tasks->older_task) {
        tasks->older_task = id;
        add(tasks, id);
    }
    tasks->has_older_tasks |= is_older && id != tasks->older_task;
    cut_chain_after(tasks, id);
    tasks->running = id;
}

void pt_live_tasks_note(struct pt_live_tasks *tasks, const struct pt_event *event)
{
    if (event->type == PT_EVENT_TASK_RUN) {
        run(tasks, event->task.id);
    } else if (event->type == PT_EVENT_TASK_CREATE) {
        if (!tasks->first_created)
            tasks->first_created = event->task.id;
        add(tasks, event->task.id);
    } else if (event->type == PT_EVENT_TASK_END) {
        tasks->count -= tasks->count != 0;
        if (cut_chain_after(tasks, event->task.id))
            tasks->chain_length--;
    }
}

bool pt_live_tasks_are_waiting(const struct pt_live_tasks *tasks)
{
    bool ends_chain = tasks->running && tasks->running == last_of_chain(tasks);
    uint64_t not_waiting = ends_chain ? tasks->chain_length : tasks->running != 0;
    return tasks->has_older_tasks || tasks->count > not_waiting;
}

void pt_live_tasks_release(struct pt_live_tasks *tasks)
{
    free(tasks->chain);
    *tasks = (struct pt_live_tasks){0};
}
