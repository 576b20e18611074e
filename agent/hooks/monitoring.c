#include "agent/hooks/monitoring.h"

#include "agent/cpython/callable.h"
#include "agent/cpython/frame.h"
#include "agent/cpython/own_work.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/coroutines.h"
#include "agent/dispatch/exceptions.h"

PyObject *pt_monitoring_disable;

/* More than the bits that any version has in sys.monitoring.events. */
#define EVENT_COUNT 32

static int tool_id;
static pt_callback *registered[EVENT_COUNT];
static pt_callback_observer *observer;
static atomic_bool has_disabled;

static inline bool has_code(PyObject *const *arguments, size_t count)
{
    return pt_callback_has_code(arguments, count, 2);
}

static void raise_carried_exception(PyObject *capsule)
{
    pt_py.PyErr_SetRaisedException(pt_py.PyCapsule_GetPointer(capsule, NULL));
}

/* Cython reports a generator's resumption with the exception that is thrown into it already set,
 * and the interpreter turns a result that comes with an exception into a SystemError. So the
 * exception travels inside the result, and is set again when the interpreter drops that. */
static __attribute__((noinline)) PyObject *carry_exception(PyObject *result)
{
    PyObject *exception = pt_py.PyErr_GetRaisedException();
    if (!exception)
        return result;
    pt_own_work_depth++;
    PyObject *carrier = pt_py.PyCapsule_New(exception, NULL, raise_carried_exception);
    pt_own_work_depth--;
    if (!carrier)
        pt_py.PyErr_SetRaisedException(exception);
    return carrier;
}

static inline bool try_coroutine(PyObject *code, uint64_t state, enum pt_op op, bool is_yield)
{
    if (!pt_coroutine_is_ordinary(state) || op == PT_OP_UNWIND)
        return false;
    const void *frame = op == PT_OP_RESUME || is_yield ? pt_frame_running(code) : NULL;
    return op == PT_OP_EXIT ? pt_coroutine_try_exit(state, code, frame, is_yield)
                            : pt_coroutine_try_entry(state, op, frame);
}

static __attribute__((noinline)) PyObject *record_slowly(PyObject *const *arguments, size_t count,
                                                         enum pt_op op, bool may_disable,
                                                         bool is_yield)
{
    PyObject *code = arguments[0];
    uint64_t state = pt_code_state(code);
    if (try_coroutine(code, state, op, is_yield))
        return pt_py._Py_NoneStruct;
    if (!pt_calls_ignore(state)) {
        bool has_result = op == PT_OP_EXIT && pt_callback_has_code(arguments, count, 3);
        pt_calls_record_slowly(&(struct pt_call){code, op, pt_frame_running(code),
                                                 has_result ? arguments[2] : NULL,
                                                 .is_yield = is_yield});
    } else if (may_disable) {
        atomic_store_explicit(&has_disabled, true, memory_order_relaxed);
        return carry_exception(pt_monitoring_disable);
    }
    return carry_exception(pt_py._Py_NoneStruct);
}

static inline PyObject *record_any(PyObject *const *arguments, size_t count, enum pt_op op,
                                   bool may_disable, bool is_yield)
{
    if (PT_UNLIKELY(!has_code(arguments, count)))
        return carry_exception(pt_py._Py_NoneStruct);
    if (!pt_calls_try(pt_code_state(arguments[0]), op))
        return record_slowly(arguments, count, op, may_disable, is_yield);
    return pt_py._Py_NoneStruct;
}

static inline PyObject *record(PyObject *const *arguments, size_t count, enum pt_op op,
                               bool may_disable)
{
    return record_any(arguments, count, op, may_disable, false);
}

static PyObject *on_start(PyObject *self, PyObject *const *arguments, size_t count,
                          PyObject *keywords)
{
    (void)self, (void)keywords;
    return record(arguments, count, PT_OP_CALL, true);
}

static PyObject *on_resume(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    (void)self, (void)keywords;
    return record(arguments, count, PT_OP_RESUME, true);
}

static PyObject *on_exit_frame(PyObject *self, PyObject *const *arguments, size_t count,
                               PyObject *keywords)
{
    (void)self, (void)keywords;
    return record(arguments, count, PT_OP_EXIT, true);
}

static PyObject *on_yield(PyObject *self, PyObject *const *arguments, size_t count,
                          PyObject *keywords)
{
    (void)self, (void)keywords;
    return record_any(arguments, count, PT_OP_EXIT, true, true);
}

/* How far the frame is past the instruction that reports its start. */
static long bytes_past_start(PyObject *const *arguments)
{
    long offset = pt_py.PyLong_AsLong(arguments[1]);
    if (offset == -1)
        pt_py.PyErr_Clear();
    int start = PT_FIELD(int, arguments[0], pt_py.layout.code_first_traceable);
    return offset - (long)start * PT_CODE_UNIT_SIZE;
}

static PyObject *on_throw(PyObject *self, PyObject *const *arguments, size_t count,
                          PyObject *keywords)
{
    (void)self, (void)keywords;
    bool unstarted = has_code(arguments, count) && bytes_past_start(arguments) < 0;
    return record(arguments, count, unstarted ? PT_OP_CALL : PT_OP_RESUME, false);
}

/* If that instruction has a cache entry, the frame may point at the entry. */
static bool is_at_start(PyObject *const *arguments)
{
    long past = bytes_past_start(arguments);
    return !past || (past == PT_CODE_UNIT_SIZE && pt_py.quirks.start_has_cache_entry);
}

static PyObject *on_unwind(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    (void)self, (void)keywords;
    /* A signal handler raised before the start was reported. Under recursion this exit would
     * close the caller's frame. Code without a frame has offsets that mean something else. */
    if (has_code(arguments, count) && is_at_start(arguments) && pt_frame_running(arguments[0]))
        return pt_py._Py_NoneStruct;
    if (pt_callback_has_code(arguments, count, 3) && !pt_calls_ignore(pt_code_state(arguments[0])))
        pt_exception_note(pt_type_of(arguments[2]));
    return record(arguments, count, PT_OP_UNWIND, false);
}

static const struct {
    const char *event;
    pt_callback *function;
} callbacks[] = {
    {"PY_START", on_start}, {"PY_RESUME", on_resume}, {"PY_RETURN", on_exit_frame},
    {"PY_YIELD", on_yield}, {"PY_THROW", on_throw},   {"PY_UNWIND", on_unwind},
};

static PyObject *do_nothing(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)self, (void)arguments, (void)count;
    return pt_py._Py_NoneStruct;
}

/* Each event has its own definition, so that a callback's object tells which event it is for. */
static struct pt_method_def definitions[EVENT_COUNT];

static PyObject *observe_and_call(PyObject *self, PyObject *const *arguments, size_t count,
                                  PyObject *keywords)
{
    const struct pt_method_def *definition = pt_callable_definition(self);
    pt_callback_observer *observe = observer;
    if (observe)
        observe(definition->doc, arguments, count << 1 >> 1);
    return registered[definition - definitions](self, arguments, count, keywords);
}

/* A built-in function whose vectorcall is ours, which skips the wrapper and its recursion check. */
static PyObject *new_callback(int event)
{
    PyObject *object = pt_py.PyCFunction_NewEx(&definitions[event], NULL, NULL);
    if (object)
        PT_FIELD(pt_callback *, object, pt_py.layout.builtin_vectorcall) =
            observer ? observe_and_call : registered[event];
    return object;
}

static PyObject *monitoring(void)
{
    return pt_py.PySys_GetObject("monitoring");
}

#define CALL(name, format, ...)                                                                    \
    pt_py.PyObject_CallMethod(monitoring(), name, "i" format, tool_id, ##__VA_ARGS__)

/* Takes the reference. 0 after a failure. */
static long take_number(PyObject *number)
{
    long value = number ? pt_py.PyLong_AsLong(number) : 0;
    return pt_python_succeeded(number) && value > 0 ? value : 0;
}

static long registered_events, call_events;

static bool register_callback(int event)
{
    return pt_python_succeeded(CALL("register_callback", "lN", 1L << event, new_callback(event)));
}

long pt_monitoring_register(const char *name, pt_callback *callback)
{
    PyObject *events = pt_python_attribute(monitoring(), "events");
    long bit = take_number(pt_python_attribute(events, name));
    pt_py.Py_DecRef(events);
    if (!bit || bit >= 1L << EVENT_COUNT)
        return 0;
    int event = __builtin_ctzl((unsigned long)bit);
    definitions[event] = (struct pt_method_def){"pytrace", do_nothing, PT_METH_FASTCALL, name};
    registered[event] = callback;
    if (!register_callback(event))
        return 0;
    registered_events |= bit;
    return bit;
}

void pt_monitoring_observe(pt_callback_observer *new_observer)
{
    observer = new_observer;
    for (int event = 0; event < EVENT_COUNT; event++)
        if (registered_events >> event & 1)
            register_callback(event);
}

bool pt_monitoring_add_events(long events)
{
    events |= take_number(CALL("get_events", ""));
    return pt_python_succeeded(CALL("set_events", "l", events));
}

bool pt_monitoring_set_local_events(PyObject *code, long events)
{
    return pt_python_succeeded(CALL("set_local_events", "Ol", code, events));
}

void pt_monitoring_restart(void)
{
    pt_python_succeeded(pt_py.PyObject_CallMethod(monitoring(), "restart_events", NULL));
}

/* In 3.12 the frozen modules' code outlives a finalization, and keeps its instrumentation version.
 * The new interpreter would reach the same version, and take the code for instrumented already.
 * Each restart of the events raises the interpreter's version past it. */
static void outrun_stale_instrumentation(void)
{
    static unsigned earlier_starts;
    for (unsigned i = 0; pt_py.quirks.keeps_stale_instrumentation && i < 2 * earlier_starts; i++)
        pt_monitoring_restart();
    earlier_starts++;
}

bool pt_monitoring_open(int id, bool main_interpreter, bool program_is_running)
{
    tool_id = id;
    if (!monitoring() || !pt_python_succeeded(CALL("use_tool_id", "s", "pytrace")))
        return false;
    if (main_interpreter && !program_is_running)
        outrun_stale_instrumentation();
    /* What an earlier recording dropped may be wanted now. */
    if (main_interpreter && atomic_exchange(&has_disabled, false))
        pt_monitoring_restart();
    pt_monitoring_disable = pt_python_attribute(monitoring(), "DISABLE") ?: pt_py._Py_NoneStruct;
    for (size_t i = 0; i < PT_COUNT_OF(callbacks); i++) {
        long bit = pt_monitoring_register(callbacks[i].event, callbacks[i].function);
        if (!bit)
            return false;
        call_events |= bit;
    }
    return true;
}

bool pt_monitoring_report_calls(void)
{
    return pt_monitoring_add_events(call_events);
}

void pt_monitoring_remove(void)
{
    pt_python_succeeded(CALL("set_events", "i", 0));
    for (long bit = 1; bit <= registered_events; bit *= 2)
        if (registered_events & bit)
            pt_python_succeeded(CALL("register_callback", "lO", bit, pt_py._Py_NoneStruct));
    registered_events = 0;
    observer = NULL;
    pt_python_succeeded(CALL("free_tool_id", ""));
}
