#include "agent/hooks/frame_hook.h"

#include "agent/cpython/frame.h"
#include "agent/cpython/hook_place.h"
#include "agent/cpython/init_calls.h"
#include "agent/cpython/own_work.h"
#include "agent/cpython/text.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/coroutines.h"
#include "agent/dispatch/exceptions.h"
#include "agent/dispatch/open_frames.h"
#include "agent/hooks/monitoring.h"
#include "agent/os/native_stack.h"
#include "format/base/hash_table.h"

#define TOO_DEEP "a thread's calls had used their share of its C stack"
#define TAKEN "another tool set a frame-evaluation hook"

/* The main interpreter's GIL guards all but the two atomics. */

static pt_evaluator *our_hook;
static pt_evaluator *no_hook;

/* Points to the interpreter's own field while that is to be ours, and else to `no_hook`. So one
 * comparison notices both a hand-over and another tool's hook. */
static pt_evaluator **_Atomic hook_place = &no_hook;
static pt_evaluator **interpreter_field; /* NULL unless the hook is in use */
static const char *_Atomic requested_reason;
static void (*report_hand_over)(const char *reason);

/* The frames that were running at the hand-over. sys.monitoring reports their exits. */
static struct pt_hash_table handed_over_frames;
#define FRAMES ((struct pt_hash_layout){sizeof(void *), sizeof(void *)})

static inline bool is_ours(void)
{
    return *atomic_load_explicit(&hook_place, memory_order_relaxed) == our_hook;
}

/* A frame that has returned and is being cleared is in no thread's chain, and its destructors can
 * run any code. It is the one kind whose exit the hook must still record after the hand-over. */
static void remember_running_frames(void)
{
    PyThreadState *thread = pt_py.PyInterpreterState_ThreadHead(pt_py.PyInterpreterState_Main());
    for (; thread; thread = pt_py.PyThreadState_Next(thread))
        for (void *frame = pt_frame_innermost(thread); frame; frame = pt_frame_caller(frame))
            if (!pt_hash_table_add(&handed_over_frames, FRAMES, (void *)&frame, NULL))
                pt_record_lost();
}

static __attribute__((noinline, cold)) void hand_over_now(const char *reason)
{
    if (!interpreter_field)
        return;
    struct pt_own_work work;
    pt_own_work_begin(&work);
    hook_place = &no_hook;
    pt_hook_place_give_back(our_hook);
    interpreter_field = NULL;
    if (pt_monitoring_report_calls())
        remember_running_frames();
    else
        pt_record_note(PT_NOTE_LOSS, "calls are missing: pytrace had to switch to sys.monitoring, "
                                     "which refused; the program may have freed its tool id, or "
                                     "Python may have been shutting down");
    pt_init_calls_release();
    report_hand_over(requested_reason ?: reason);
    pt_own_work_end(&work);
}

void pt_frame_hook_hand_over(const char *reason)
{
    const PyThreadState *thread = pt_py.PyThreadState_GetUnchecked();
    if (thread && pt_interpreter_of(thread) == pt_py.PyInterpreterState_Main()) {
        hand_over_now(reason);
    } else if (hook_place != &no_hook) {
        requested_reason = reason;
        hook_place = &no_hook;
    }
}

/* Untraced, a Python call takes none of the allowance for recursion in C that 3.12 and 3.13 keep.
 * So what the evaluation takes of it is lent beforehand. */
static inline PyObject *evaluate(bool lends, PyThreadState *thread, void *frame, int throwing)
{
    const struct pt_layout *layout = &pt_py.layout;
    if (!lends)
        return pt_py._PyEval_EvalFrameDefault(thread, frame, throwing);
    PT_FIELD(int, thread, layout->thread_c_recursion_remaining) +=
        layout->c_recursion_per_evaluation;
    PyObject *result = pt_py._PyEval_EvalFrameDefault(thread, frame, throwing);
    PT_FIELD(int, thread, layout->thread_c_recursion_remaining) -=
        layout->c_recursion_per_evaluation;
    return result;
}

static __attribute__((noinline)) PyObject *pass_on(PyThreadState *thread, void *frame, int throwing)
{
    return evaluate(pt_py.layout.thread_c_recursion_remaining, thread, frame, throwing);
}

/* For a frame that has just been left. */
static bool monitoring_saw_exit(const void *frame)
{
    if (is_ours())
        return false;
    if (!interpreter_field)
        return pt_hash_table_find(&handed_over_frames, FRAMES, (void *)&frame);
    if (!requested_reason)
        pt_record_note(PT_NOTE_LOSS, "calls may be missing: another tool replaced the "
                                     "interpreter's frame-evaluation function for a moment");
    hand_over_now(TAKEN);
    return false;
}

/* The interpreter checks the recursion limit only after the hook, and a frame that fails there was
 * never called. */
static bool withdraw_if_refused(PyThreadState *thread, uint64_t state)
{
    return PT_FIELD(int, thread, pt_py.layout.thread_recursion_remaining) <= 0 &&
           state >> 32 == pt_cursor->generation &&
           (pt_cursor_withdraw(pt_cursor, (uint32_t)state | PT_OP_CALL) ||
            pt_cursor_withdraw(pt_cursor, (uint32_t)state | PT_OP_RESUME));
}

/* For a function whose listeners, if any, need no frame. `frame` is only an address by now. */
static __attribute__((noinline)) void leave_slowly(PyThreadState *thread, const void *frame,
                                                   PyObject *code, PyObject *result)
{
    uint64_t state = pt_code_state(code);
    if (monitoring_saw_exit(frame) || (!result && withdraw_if_refused(thread, state)))
        return;
    /* If the open frames are recorded only now, this one is no longer among them. */
    if (!pt_cursor->limit && pt_open_frames_were_due())
        return;
    if (!result)
        pt_exception_note_pending();
    enum pt_op op = result ? PT_OP_EXIT : PT_OP_UNWIND;
    if (pt_function_generation(state) == pt_cursor->generation || !pt_cursor->generation)
        pt_calls_record_slowly(&(struct pt_call){code, op, NULL, result, frame});
}

static bool is_named_init(PyObject *code)
{
    PyObject *name = PT_FIELD(PyObject *, code, pt_py.layout.code_name);
    return PT_FIELD(int, code, pt_py.layout.code_argument_count) &&
           pt_text_equals(name, "__init__");
}

/* A class that was made by type.__new__ alone is noticed when its __init__ first runs. */
static void expose_class_of_self(void *frame)
{
    PyObject *self = pt_frame_argument(frame, 0);
    if (self)
        pt_init_calls_expose_class(pt_type_of(self));
    pt_py.Py_DecRef(self);
}

static __attribute__((noinline)) PyObject *trace_slowly(PyThreadState *thread, void *frame,
                                                        int throwing, enum pt_op op)
{
    PyObject *code = pt_frame_code(frame);
    uint64_t state = pt_code_state(code);
    if (pt_calls_ignore(state))
        return pass_on(thread, frame, throwing);
    if (!state && pt_py.quirks.inlines_init_past_hook && is_named_init(code))
        expose_class_of_self(frame);
    pt_calls_record_slowly(&(struct pt_call){code, op, frame});
    state = pt_code_state(code);
    if (!interpreter_field) {
        /* The hand-over came meanwhile, and sys.monitoring will report this entry too. */
        pt_cursor_withdraw(pt_cursor, (uint32_t)state | op);
        return pass_on(thread, frame, throwing);
    }

    struct pt_frame_copy copy;
    bool needs_copy =
        pt_listeners_need_frame_at_exit(pt_function_flags(state) & PT_FUNCTION_LISTENERS);
    if (needs_copy)
        pt_frame_copy_take(&copy, frame);
    pt_code_hold(code);
    PyObject *result = pass_on(thread, frame, throwing);
    if (needs_copy && !result)
        pt_exception_note_pending();
    if (!needs_copy)
        leave_slowly(thread, frame, code, result);
    else if (!monitoring_saw_exit(frame))
        pt_calls_record_slowly(
            &(struct pt_call){code, result ? PT_OP_EXIT : PT_OP_UNWIND, copy.bytes, result, frame});
    if (needs_copy)
        pt_frame_copy_release(&copy);
    pt_code_drop(code);
    return result;
}

/* For a plain function that has only the light listener, once its entry is recorded. */
static __attribute__((noinline)) PyObject *trace_lightly(PyThreadState *thread, void *frame,
                                                         int throwing, uint64_t state)
{
    PyObject *code = pt_frame_code(frame);
    pt_listeners_notify(PT_LISTENER_LIST_LIGHT, &(struct pt_call){code, PT_OP_CALL, frame});
    pt_code_hold(code);
    PyObject *result = evaluate(pt_py.layout.thread_c_recursion_remaining, thread, frame, throwing);
    if (result && is_ours() && pt_cursor->limit && pt_calls_are_light(state))
        pt_calls_record_lightly(&(struct pt_call){code, PT_OP_EXIT, NULL, result, frame}, state);
    else
        leave_slowly(thread, frame, code, result);
    pt_code_drop(code);
    return result;
}

/* For a function that can't take the hot path. Coroutines, and functions whose arguments are
 * recorded, still get a faster path than trace_slowly. */
static __attribute__((noinline)) PyObject *
trace_unusual(PyThreadState *thread, void *frame, int throwing, enum pt_op op, uint64_t state)
{
    if (pt_calls_are_light(state) && pt_cursor_try(pt_cursor, (uint32_t)state | op))
        return trace_lightly(thread, frame, throwing, state);
    if (!pt_coroutine_is_ordinary(state) || !pt_coroutine_try_entry(state, op, frame))
        return trace_slowly(thread, frame, throwing, op);
    PyObject *code = pt_frame_code(frame);
    pt_code_hold(code);
    PyObject *result = evaluate(pt_py.layout.thread_c_recursion_remaining, thread, frame, throwing);
    if (PT_UNLIKELY(!result || !is_ours() || !pt_coroutine_is_ordinary(state) ||
                    !pt_coroutine_try_exit(state, code, frame, pt_frame_is_suspended(frame))))
        leave_slowly(thread, frame, code, result);
    pt_code_drop(code);
    return result;
}

/* The thread is outside its allowance of stack, or the interpreter's hook is no longer ours. */
static __attribute__((noinline)) PyObject *reconsider(PyThreadState *thread, void *frame,
                                                      int throwing)
{
    if (is_ours() && pt_native_stack_has_room())
        return our_hook(thread, frame, throwing);
    hand_over_now(is_ours() ? TOO_DEEP : TAKEN);
    /* Another tool may have saved our hook, and put it back after the hand-over. */
    pt_hook_place_give_back(our_hook);
    return pass_on(thread, frame, throwing);
}

static inline __attribute__((always_inline)) PyObject *
trace_frame(bool lends, PyThreadState *thread, void *frame, int throwing)
{
    const struct pt_layout *layout = &pt_py.layout;
    if (PT_UNLIKELY(!pt_native_stack_is_within_allowance() || !is_ours()))
        return reconsider(thread, frame, throwing);
    /* Another tool's trace function is no part of the program. */
    if (PT_UNLIKELY(PT_FIELD(int, thread, layout->thread_tracing)))
        return pass_on(thread, frame, throwing);

    enum pt_op op = PT_OP_CALL;
    PyObject *code = pt_frame_code(frame);
    if (PT_FIELD(int, code, layout->code_flags) & PT_CO_RESUMABLE) {
        /* Calling a generator function evaluates a frame that only creates the generator. */
        if (PT_FIELD(char, frame, layout->frame_owner) != PT_FRAME_OWNED_BY_GENERATOR)
            return pass_on(thread, frame, throwing);
        op = pt_frame_has_started(frame, code) ? PT_OP_RESUME : PT_OP_CALL;
    }
    uint64_t state = pt_code_state(code);
    if (!pt_calls_try(state, op))
        return trace_unusual(thread, frame, throwing, op, state);

    /* The frame is cleared before it returns here, and may hold the last reference to its code. */
    pt_code_hold(code);
    PyObject *result = evaluate(lends, thread, frame, throwing);
    if (PT_UNLIKELY(!result || !is_ours() || !pt_calls_try(state, PT_OP_EXIT)))
        leave_slowly(thread, frame, code, result);
    pt_code_drop(code);
    return result;
}

static PyObject *hook_that_lends(PyThreadState *thread, void *frame, int throwing)
{
    return trace_frame(true, thread, frame, throwing);
}

static PyObject *plain_hook(PyThreadState *thread, void *frame, int throwing)
{
    return trace_frame(false, thread, frame, throwing);
}

void pt_frame_hook_forget(void)
{
    hook_place = &no_hook;
    interpreter_field = NULL;
    requested_reason = NULL;
    pt_hash_table_release(&handed_over_frames);
}

bool pt_frame_hook_install(void (*on_hand_over)(const char *reason))
{
    our_hook = pt_py.layout.thread_c_recursion_remaining ? hook_that_lends : plain_hook;
    report_hand_over = on_hand_over;
    if (!(interpreter_field = pt_hook_place_take(our_hook)))
        return false;
    hook_place = interpreter_field;
    pt_init_calls_expose();
    return true;
}
