/* Arrows from the call that starts a thread or a process to its first slice. */
#include "agent/cpython/callable.h"
#include "agent/cpython/frame.h"
#include "agent/cpython/patch.h"
#include "agent/dispatch/open_frames.h"
#include "agent/record/record.h"
#include "agent/record/recorder.h"
#include "agent/sources/source.h"
#include "agent/storage/run_state.h"
#include "format/config/run.h"

#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static atomic_bool is_on;
static PT_THREAD_LOCAL uint64_t fork_arrow;

static uint64_t arrow_id(pid_t parent, uint64_t child)
{
    char host[PT_HOST_MAX];
    pt_run_host(host, false);
    const uint64_t parts[] = {XXH3_64bits(host, strlen(host)), (uint64_t)parent, child};
    return XXH3_64bits(parts, sizeof parts);
}

static void record(enum pt_event_type type, uint64_t id)
{
    pt_record_event(type, 0, &id, 1);
}

/* For a child that has no id yet. The time in the upper bits keeps it apart from any pid. */
static uint64_t begin_arrow(void)
{
    static _Atomic uint64_t count;
    uint64_t id = arrow_id(getpid(), pt_clock_ns() << 24 | (++count & 0xffffff));
    record(PT_EVENT_FLOW_START, id);
    return id;
}

struct launch {
    void *(*start)(void *argument);
    void *argument;
    uint64_t arrow;
};

static void *land_and_start(void *allocated)
{
    struct launch launch = *(struct launch *)allocated;
    free(allocated);
    if (is_on)
        record(PT_EVENT_FLOW_END, launch.arrow);
    return launch.start(launch.argument);
}

static int (*real_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*start)(void *), void *argument)
{
    struct launch *launch = is_on && pt_recorder_own_buffer() ? malloc(sizeof *launch) : NULL;
    if (!launch)
        return real_create(thread, attributes, start, argument);
    *launch = (struct launch){start, argument, begin_arrow()};
    int result = real_create(thread, attributes, land_and_start, launch);
    if (result)
        free(launch);
    return result;
}

static PyObject *before_fork(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)self, (void)arguments, (void)count;
    fork_arrow = is_on && !pt_recorder_expects_exec() ? begin_arrow() : 0;
    return pt_python_none();
}

/* The child shows the frames that it inherited at once, even if it calls nothing. */
static PyObject *in_forked_child(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)self, (void)arguments, (void)count;
    if (is_on && pt_open_frames_catch_up(NULL) && fork_arrow)
        record(PT_EVENT_FLOW_END, fork_arrow);
    return pt_python_none();
}

static void follow_forks(void)
{
    static const struct pt_method_def before = {"pytrace", before_fork, PT_METH_FASTCALL};
    static const struct pt_method_def after = {"pytrace", in_forked_child, PT_METH_FASTCALL};
    PyObject *posix = pt_py.PyImport_ImportModule("posix");
    PyObject *function = pt_python_attribute(posix, "register_at_fork");
    PyObject *none = pt_py.Py_BuildValue("()");
    PyObject *keywords =
        pt_py.Py_BuildValue("{sNsN}", "before", pt_callable_new_callback(&before, NULL),
                            "after_in_child", pt_callable_new_callback(&after, NULL));
    if (function && none && keywords)
        pt_py.Py_DecRef(pt_py.PyObject_Call(function, none, keywords));
    PT_PYTHON_RELEASE(keywords, none, function, posix);
    pt_py.PyErr_Clear();
}

/* For a method that starts a child with exec, and leaves its pid in `self.pid`. Such a child can be
 * recognized by nothing else. */
static void on_spawn(const struct pt_call *call)
{
    PyObject *self = call->op == PT_OP_EXIT ? pt_frame_argument(call->frame, 0) : NULL;
    PyObject *pid = pt_python_attribute(self, "pid");
    if (pid && pt_type_of(pid) == pt_py.PyLong_Type)
        record(PT_EVENT_FLOW_START, arrow_id(getpid(), pt_py.PyLong_AsUnsignedLongMask(pid)));
    pt_py.Py_DecRef(pid);
    pt_py.Py_DecRef(self);
}

static void start(const struct pt_source_start *setup)
{
    static bool has_started;
    bool program_is_running = setup->config->starts_late;
    if (!setup->is_main_interpreter)
        return;
    is_on = true;
    pt_patch_imported_function("pthread_create", create_thread, (void *)&real_create);
    /* The functions that are registered for forks last as long as the interpreter. */
    if (!has_started || !program_is_running)
        follow_forks();
    if (!has_started && !program_is_running && !pt_run_state_is_ours())
        record(PT_EVENT_FLOW_END, arrow_id(getppid(), (uint64_t)getpid()));
    has_started = true;
}

static void stop(void)
{
    is_on = false;
}

const struct pt_source pt_source_arrows = {
    .start = start,
    .stop = stop,
    .watches =
        (const struct pt_watch[]){
            {"subprocess", "_execute_child", PT_ANY_COUNT, on_spawn},
            {"multiprocessing.popen_spawn_posix", "_launch", 2, on_spawn},
            {0},
        },
};
