#include "agent/sources/waits/locks/locks.h"

#include "agent/cpython/frame.h"
#include "agent/record/record.h"
#include "agent/sources/waits/locks/blocking.h"
#include "agent/sources/waits/locks/callers.h"
#include "agent/sources/waits/locks/methods.h"
#include "agent/sources/waits/locks/waiters.h"

/* A Thread object is treated as a lock that its thread holds for as long as it runs. These are the
 * calling thread's own object, and a reference to the code that it was started for. */
static PT_THREAD_LOCAL const void *own_thread;
static PT_THREAD_LOCAL PyObject *own_code;

static void begin_thread(PyObject *thread)
{
    struct pt_lock *lock = pt_lock_find(thread) ?: pt_lock_add(thread, NULL);
    if (lock)
        lock->owner = pt_holder(pt_lock_own_tid(), 0, PT_HOLD_OWNED);
    PyObject *target = pt_python_attribute(thread, "_target");
    PyObject *run = pt_python_attribute(thread, "run");
    own_thread = thread;
    own_code = pt_lock_code_of(target == pt_py._Py_NoneStruct ? run : target);
    PT_PYTHON_RELEASE(run, target);
}

static void end_thread(PyObject *thread)
{
    pt_lock_remove(thread);
    if (pt_waiters_may_exist(thread) && pt_record_generation())
        pt_waiters_tell_released(thread, PT_RELEASE_LOCK, pt_lock_symbol_of(own_code));
    pt_py.Py_DecRef(own_code);
    own_thread = own_code = NULL;
}

/* Under gevent this runs for each greenlet, many of them on one thread. */
static void on_thread_run(const struct pt_call *call)
{
    PyObject *thread = pt_frame_argument(call->frame, 0);
    if (thread && call->op == PT_OP_CALL && !own_thread)
        begin_thread(thread);
    else if (thread && !pt_tag_enters(call->op) && thread == own_thread)
        end_thread(thread);
    pt_py.Py_DecRef(thread);
}

static void on_join(const struct pt_call *call)
{
    PyObject *thread = call->op == PT_OP_CALL ? pt_frame_argument(call->frame, 0) : NULL;
    const struct pt_lock *lock = thread ? pt_lock_find(thread) : NULL;
    bool runs_elsewhere = lock && pt_holder_tid(lock->owner) != pt_lock_own_tid();
    pt_lock_intent.joining = runs_elsewhere ? (uintptr_t)thread | PT_USE_THREAD : 0;
    pt_py.Py_DecRef(thread);
}

static void wrap_loaded_modules(void)
{
    pt_lock_wrap_queue_module(pt_python_loaded_module("_queue"));
    pt_lock_wrap_multiprocessing_module(pt_python_loaded_module("_multiprocessing"));
}

static void on_import(const struct pt_call *call)
{
    if (call->op == PT_OP_EXIT)
        wrap_loaded_modules();
}

const struct pt_watch pt_locks_watches[] = {
    {"threading", "_bootstrap_inner", 1, on_thread_run},
    {"threading", "join", 2, on_join},
    {"queue", "<module>", 0, on_import},
    {"multiprocessing.synchronize", "<module>", 0, on_import},
    {"multiprocessing.connection", "<module>", 0, on_import},
    {0},
};

void pt_locks_start(const struct pt_source_start *setup)
{
    if (setup->is_main_interpreter) {
        pt_waiters_start();
        if (!pt_lock_follow_blocking((void *)pt_py._PyEval_EvalFrameDefault))
            pt_record_note(PT_NOTE_INFO, "waits for locks are not named: this build of Python "
                                         "does not wait in the expected way");
    }
    pt_lock_wrap_thread_module(pt_python_loaded_module("_thread"));
    wrap_loaded_modules();
}

/* The wrappers stay, and go on following the locks' owners for a later recording. */
void pt_locks_stop(void)
{
    pt_waiters_stop();
}

void pt_locks_on_fork(void)
{
    pt_waiters_forget();
    pt_lock_forget_tid();
}
