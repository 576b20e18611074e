/* asyncio's tasks: their lives, names and steps; and the work that is handed to other threads. */
#include "agent/cpython/frame.h"
#include "agent/cpython/text.h"
#include "agent/record/record.h"
#include "agent/sources/source.h"
#include "agent/sources/tasks/c_tasks.h"
#include "agent/sources/tasks/steps.h"
#include "agent/sources/tasks/workers.h"

#define PYTHON_NESTING_MAX 4

/* The next two are for the tasks that are written in Python. */

static void on_init(const struct pt_call *call)
{
    /* Another class in the module has an __init__ with two arguments, but takes no coroutine. */
    PyObject *names =
        call->op == PT_OP_CALL ? pt_python_attribute(call->code, "co_varnames") : NULL;
    bool is_task = names && pt_text_equals(pt_py.PyTuple_GetItem(names, 1), "coro");
    PyObject *task = is_task ? pt_frame_argument(call->frame, 0) : NULL;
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
    const void *frame = call->original_frame ?: call->frame;
    bool enters = pt_tag_enters(call->op);
    struct step *step = &steps[(pt_task_step_depth() - !enters) % PYTHON_NESTING_MAX];
    if (enters) {
        *step = (struct step){frame, pt_frame_argument(call->frame, 0), pt_cursor->generation};
        if (step->task)
            pt_task_begin_step(step->task);
        pt_py.Py_DecRef(step->task);
    } else if (step->task && step->frame == frame && step->generation == pt_cursor->generation) {
        pt_task_end_step(step->task);
        step->task = NULL;
    } else {
        pt_task_forget_step();
    }
}

static void patch_if_loaded(bool may_be_waiting)
{
    PyObject *module = pt_python_loaded_module("_asyncio");
    if (module && !pt_c_tasks_patch(module, may_be_waiting))
        pt_record_note(PT_NOTE_INFO, "tasks are not recorded: this _asyncio is not as expected");
}

static void on_import(const struct pt_call *call)
{
    if (call->op == PT_OP_EXIT)
        patch_if_loaded(false);
}

static void start(const struct pt_source_start *setup)
{
    pt_tasks_repeat_names = setup->config->settings.keep_last;
    pt_tasks_are_on = true;
    patch_if_loaded(setup->config->starts_late);
}

static void stop(void)
{
    pt_tasks_are_on = false;
}

static void on_thread_found(bool has_frames)
{
    (void)has_frames;
    pt_task_resume_after_pause();
}

const struct pt_source pt_source_tasks = {
    .start = start,
    .stop = stop,
    .on_function_seen = pt_workers_on_function_seen,
    .on_thread_found = on_thread_found,
    .watches =
        (const struct pt_watch[]){
            {"asyncio.tasks", "<module>", 0, on_import},
            {"asyncio.tasks", "__init__", 2, on_init},
            {"asyncio.tasks", "__step", 2, on_step},
            {"threading", "start", 1, pt_workers_on_thread_start},
            {"threading", "_bootstrap_inner", 1, pt_workers_on_thread_run},
            {"concurrent.futures.thread", "submit", PT_ANY_COUNT, pt_workers_on_submit},
            {"concurrent.futures.thread", "__init__", PT_ANY_COUNT, pt_workers_on_item_init},
            {"concurrent.futures.thread", "run", PT_ANY_COUNT, pt_workers_on_item_run},
            {PT_ANYIO_BACKEND, "<module>", 0, pt_workers_on_anyio_import},
            {"trio._core._thread_cache", "start_thread_soon", 4, pt_workers_on_trio_submit},
            {"trio._core._thread_cache", "_handle_job", 1, pt_workers_on_trio_run},
            {0},
        },
};
