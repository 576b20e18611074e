/* asyncio's tasks: their lives, names and steps. */
#include "agent/sources/tasks/tasks.h"

#include "agent/cpython/frame.h"
#include "agent/cpython/text.h"
#include "agent/dispatch/open_frames.h"
#include "agent/record/record.h"
#include "agent/session/config.h"
#include "format/trace/record.h"

#include <search.h>
#include <stdlib.h>

#define NESTING_MAX 8
#define PYTHON_NESTING_MAX 4
#define NAMED_STEPS 2 /* a task is often renamed in its first step */

_Atomic bool pt_tasks_are_on;

struct task {
    const PyObject *object;
    uint64_t id;
    uint32_t generation, name_checksum;
    uint32_t buffer; /* the number of the last one that it ran in */
    unsigned steps;
    bool was_created;
};

/* A search tree of the tasks that have not ended. No Python code runs under the lock, so a fork
 * from Python never finds it taken. */
static void *tasks;
static uint64_t last_id;
static uint32_t tasks_generation;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static PT_THREAD_LOCAL struct {
    uint64_t ids[NESTING_MAX];
    uint32_t generation;
    unsigned depth;
    bool lacks_name; /* the step began during a pause */
} running;

static int compare(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct task *)left)->object;
    uintptr_t b = (uintptr_t)((const struct task *)right)->object;
    return PT_COMPARE(a, b);
}

/* Locks the tree. NULL, with the tree unlocked, if the thread is not recording. */
static struct task *lock_task(PyObject *object)
{
    uint32_t generation = pt_cursor->limit ? pt_cursor->generation : pt_open_frames_catch_up(NULL);
    if (!generation)
        return NULL;
    pthread_mutex_lock(&lock);
    if (tasks_generation != generation) {
        tdestroy(tasks, free);
        tasks = NULL;
        last_id = 0;
        tasks_generation = generation;
    }
    struct task **node = tfind(&(struct task){object}, &tasks, compare),
                *task = node ? *node : NULL;
    if (!task && (task = calloc(1, sizeof *task))) {
        *task = (struct task){object, ++last_id, generation};
        if (!tsearch(task, &tasks, compare)) {
            free(task);
            task = NULL;
        }
    }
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

/* It runs no method of the program's. */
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
    if (task && pt_config.settings.keep_last && task->buffer != pt_cursor->state >> 32) {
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

static uint64_t innermost_task(void)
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
    record(PT_EVENT_TASK_RUN, innermost_task());
    bool has_ended = is_done(object);
    if (has_ended || running.lacks_name)
        record_name(object);
    running.lacks_name = false;
    if (!has_ended)
        return;
    struct task *task = lock_task(object);
    if (!task)
        return;
    tdelete(task, &tasks, compare);
    pthread_mutex_unlock(&lock);
    record(PT_EVENT_TASK_END, task->id);
    free(task);
}

/* The next two are for the tasks that are written in Python. */

static void on_init(const struct pt_call *call)
{
    /* The module's other class of this shape takes no coroutine. */
    PyObject *names =
        call->op == PT_OP_CALL ? pt_python_attribute(call->code, "co_varnames") : NULL;
    bool is_task = names && pt_text_equals(pt_py.PyTuple_GetItem(names, 1), "coro");
    PyObject *task = is_task ? pt_frame_argument(call->frame, 0, "self") : NULL;
    if (task)
        pt_task_note_creation(task);
    pt_py.Py_DecRef(task);
    pt_py.Py_DecRef(names);
}

/* A step clears its `self` before it returns. Its caller keeps the task alive. */
static void on_step(const struct pt_call *call)
{
    static PT_THREAD_LOCAL struct step {
        const void *frame;
        PyObject *task;
        uint32_t generation;
    } steps[PYTHON_NESTING_MAX];
    const void *frame = call->frame ?: pt_py.PyEval_GetFrame();
    bool enters = pt_tag_enters(call->op);
    struct step *step = &steps[(running.depth - !enters) % PYTHON_NESTING_MAX];
    if (enters) {
        *step =
            (struct step){frame, pt_frame_argument(call->frame, 0, "self"), pt_cursor->generation};
        if (step->task)
            pt_task_begin_step(step->task);
        pt_py.Py_DecRef(step->task);
    } else if (step->task && step->frame == frame && step->generation == pt_cursor->generation) {
        pt_task_end_step(step->task);
        step->task = NULL;
    } else {
        running.depth -= running.depth > 0;
    }
}

static void patch_if_loaded(void)
{
    PyObject *module = pt_python_loaded_module("_asyncio");
    if (module && !pt_task_patch(module))
        pt_record_note(PT_NOTE_INFO, "tasks are not recorded: this _asyncio is not as expected");
}

static void on_import(const struct pt_call *call)
{
    if (call->op == PT_OP_EXIT)
        patch_if_loaded();
}

static void start(bool main_interpreter)
{
    (void)main_interpreter;
    pt_tasks_are_on = true;
    patch_if_loaded();
}

static void stop(void)
{
    pt_tasks_are_on = false;
}

/* A pause has ended, perhaps within a step. */
static void greet_thread(void)
{
    uint64_t id = innermost_task();
    running.lacks_name = id;
    if (id)
        record(PT_EVENT_TASK_RUN, id);
}

const struct pt_source pt_source_tasks = {
    .source = PT_SOURCE_BIT(tasks),
    .start = start,
    .stop = stop,
    .greet_thread = greet_thread,
    .watches =
        (const struct pt_watch[]){
            {"asyncio.tasks", "<module>", 0, on_import},
            {"asyncio.tasks", "__init__", 2, on_init},
            {"asyncio.tasks", "__step", 2, on_step},
            {0},
        },
};
