#include "agent/sources/tasks/steps.h"

#include "agent/cpython/text.h"
#include "agent/dispatch/open_frames.h"
#include "agent/record/record.h"
#include "format/base/hash_table.h"
#include "format/trace/record.h"

#include <pthread.h>

#define NESTING_MAX 8
#define NAMED_STEPS 2 /* a task is often renamed in its first step */

_Atomic bool pt_tasks_are_on;
bool pt_tasks_repeat_names;

struct task {
    const PyObject *object;
    uint64_t id;
    uint32_t generation, name_checksum;
    uint32_t buffer; /* the number of the last one that it ran in */
    unsigned steps;
    bool was_created;
};

/* The tasks that have not ended. No Python code runs under the lock, so a fork
 * from Python never finds it taken. */
static struct pt_hash_table tasks;
#define TASKS PT_HASH_LAYOUT(struct task, object)
static uint64_t last_id;
static uint32_t tasks_generation;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static PT_THREAD_LOCAL struct {
    uint64_t ids[NESTING_MAX];
    uint32_t generation;
    unsigned depth;
    bool lacks_name; /* the step began during a pause */
} running;

/* Locks the table. NULL, with the table unlocked, if the thread is not recording. */
static struct task *lock_task(PyObject *object)
{
    uint32_t generation = pt_cursor->limit ? pt_cursor->generation : pt_open_frames_catch_up(NULL);
    if (!generation)
        return NULL;
    pthread_mutex_lock(&lock);
    if (tasks_generation != generation) {
        pt_hash_table_release(&tasks);
        last_id = 0;
        tasks_generation = generation;
    }
    bool is_new;
    struct task *task = pt_hash_table_add(&tasks, TASKS, (void *)&object, &is_new);
    if (is_new)
        *task = (struct task){object, ++last_id, generation};
    if (!task) {
        pthread_mutex_unlock(&lock);
        pt_record_lost();
    }
    return task;
}

static void record(enum pt_event_type type, uint64_t id)
{
    pt_record_event(type, 0, &id, 1);
}

void pt_task_note_creation(PyObject *object)
{
    struct task *task = lock_task(object);
    if (!task)
        return;
    /* A task that was destroyed while pending may have had this address. */
    if (task->id != last_id || task->steps || task->was_created)
        *task = (struct task){object, ++last_id, task->generation};
    task->was_created = true;
    uint64_t id = task->id;
    pthread_mutex_unlock(&lock);
    record(PT_EVENT_TASK_CREATE, id);
}

/* Gets a task's name without running any of the program's own methods. */
static struct pt_text name_of(PyObject *object)
{
    PyObject *getter = pt_python_attribute(object, "get_name");
    bool is_builtin = getter && pt_type_of(getter) == pt_py.PyCFunction_Type;
    PyObject *name = is_builtin ? pt_py.PyObject_CallFunctionObjArgs(getter, NULL)
                                : pt_python_attribute(object, "_name");
    struct pt_text text = pt_text_copy(name);
    pt_python_succeeded(name);
    pt_py.Py_DecRef(getter);
    return text;
}

static void record_name(PyObject *object)
{
    struct pt_text name = name_of(object);
    struct task *task = name.size && !pt_cursor_is_paused(pt_cursor) ? lock_task(object) : NULL;
    if (task) {
        struct task before = *task;
        uint32_t checksum = task->name_checksum = pt_checksum(name.bytes, name.size);
        pthread_mutex_unlock(&lock);
        if (checksum != before.name_checksum)
            pt_record_text_event(PT_EVENT_TASK_NAME, 0, before.id, name);
    }
    pt_text_free(name);
}

void pt_task_begin_step(PyObject *object)
{
    struct task *task = lock_task(object);
    /* A flight recorder may discard the buffer that has the name. */
    if (task && pt_tasks_repeat_names && task->buffer != pt_cursor->state >> 32) {
        task->buffer = (uint32_t)(pt_cursor->state >> 32);
        task->name_checksum = 0;
    }
    struct task seen = task ? *task : (struct task){0};
    if (task) {
        task->steps += task->steps < NAMED_STEPS + 1;
        pthread_mutex_unlock(&lock);
    }
    if (running.generation != seen.generation)
        memset(running.ids, 0, sizeof running.ids);
    running.generation = seen.generation;
    if (running.depth++ < NESTING_MAX)
        running.ids[running.depth - 1] = seen.id;
    if (task && (seen.steps < NAMED_STEPS || !seen.name_checksum))
        record_name(object);
    if (task)
        record(PT_EVENT_TASK_RUN, seen.id);
}

static bool is_done(PyObject *object)
{
    PyObject *state = pt_python_attribute(object, "_state");
    bool done = state && !pt_text_equals(state, "PENDING");
    pt_py.Py_DecRef(state);
    return done;
}

uint64_t pt_task_running(void)
{
    bool is_known = running.depth && running.depth <= NESTING_MAX &&
                    running.generation == pt_cursor->generation;
    return is_known ? running.ids[running.depth - 1] : 0;
}

void pt_task_end_step(PyObject *object)
{
    running.depth -= running.depth > 0;
    if (!pt_tasks_are_on)
        return;
    record(PT_EVENT_TASK_RUN, pt_task_running());
    bool has_ended = is_done(object);
    if (has_ended || running.lacks_name)
        record_name(object);
    running.lacks_name = false;
    if (!has_ended)
        return;
    struct task *task = lock_task(object);
    if (!task)
        return;
    uint64_t id = task->id;
    pt_hash_table_remove(&tasks, TASKS, task);
    pthread_mutex_unlock(&lock);
    record(PT_EVENT_TASK_END, id);
}

unsigned pt_task_step_depth(void)
{
    return running.depth;
}

void pt_task_forget_step(void)
{
    running.depth -= running.depth > 0;
}

void pt_task_resume_after_pause(void)
{
    uint64_t id = pt_task_running();
    running.lacks_name = id;
    if (id)
        record(PT_EVENT_TASK_RUN, id);
}
