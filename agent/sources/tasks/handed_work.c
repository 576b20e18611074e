#include "agent/sources/tasks/handed_work.h"

#include "agent/record/record.h"
#include "agent/sources/tasks/steps.h"
#include "format/base/hash_table.h"

#include <pthread.h>

struct waiting_work {
    const PyObject *carrier;
    struct pt_work work;
};

/* The work that has not begun. Work that never begins stays until its carrier's address is used
 * for other work. No Python code runs under the lock, so a fork from Python never finds it taken.
 */
static struct pt_hash_table waiting;
#define WAITING PT_HASH_LAYOUT(struct waiting_work, carrier)
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t last_id;

static PT_THREAD_LOCAL struct {
    struct pt_work running[PT_WORK_THREAD + 1]; /* by kind */
    bool is_ignored;
} thread;

static bool is_current(const struct pt_work *work)
{
    return work->id && work->generation == pt_cursor->generation;
}

struct pt_work pt_work_hand_off(enum pt_work_kind kind)
{
    if (thread.is_ignored || !pt_tasks_are_on || pt_cursor_is_paused(pt_cursor))
        return (struct pt_work){0};
    struct pt_work work = {++last_id};
    pt_record_event(PT_EVENT_HAND_OFF, kind, &work.id, 1);
    work.generation = pt_cursor->generation;
    /* A thread often outlives the task that starts it and serves others, so only a job belongs to
     * a task. A job that a worker hands on belongs to the same task as the worker's own. */
    const struct pt_work *job = &thread.running[PT_WORK_JOB];
    if (kind == PT_WORK_JOB)
        work.task = pt_task_running() ?: is_current(job) ? job->task : 0;
    return work;
}

static struct pt_work take(const PyObject *carrier)
{
    struct pt_work work = {0};
    pthread_mutex_lock(&lock);
    struct waiting_work *found = pt_hash_table_find(&waiting, WAITING, (void *)&carrier);
    if (found) {
        work = found->work;
        pt_hash_table_remove(&waiting, WAITING, found);
    }
    pthread_mutex_unlock(&lock);
    return work;
}

void pt_work_attach(struct pt_work work, const PyObject *carrier)
{
    if (!work.id || !carrier) {
        take(carrier);
        return;
    }
    pthread_mutex_lock(&lock);
    struct waiting_work *added = pt_hash_table_add(&waiting, WAITING, (void *)&carrier, NULL);
    if (added)
        added->work = work;
    pthread_mutex_unlock(&lock);
    if (!added)
        pt_record_lost();
}

void pt_work_begin(enum pt_work_kind kind, const PyObject *carrier)
{
    struct pt_work *work = &thread.running[kind];
    *work = take(carrier);
    if (thread.is_ignored)
        work->id = 0;
    if (is_current(work))
        pt_record_event(PT_EVENT_WORK_BEGIN, kind, (const uint64_t[]){work->id, work->task}, 2);
}

void pt_work_end(enum pt_work_kind kind)
{
    struct pt_work *work = &thread.running[kind];
    if (is_current(work))
        pt_record_event(PT_EVENT_WORK_END, kind, &work->id, 1);
    work->id = 0;
}

void pt_work_ignore_thread(void)
{
    thread.is_ignored = true;
}
