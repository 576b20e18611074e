#include "agent/hooks/monitoring.h"

#include "agent/config.h"
#include "agent/cpython/frame.h"
#include "agent/hooks/calls.h"

/* Each is called as (code, byte offset, ...). None is immortal here, so it needs no reference. */
typedef PyObject *callback(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords);

/* Extensions can send events too, with any object as the code. */
static inline bool has_code(PyObject *const *arguments, size_t count)
{
    size_t without_flag = count << 1 >> 1;
    return without_flag >= 2 && pt_type_of(arguments[0]) == pt_py.PyCode_Type;
}

static __attribute__((noinline, cold)) PyObject *record_slowly(PyObject *code, enum pt_op op)
{
    pt_calls_record_slowly(code, op, NULL);
    return pt_py._Py_NoneStruct;
}

static inline PyObject *record(PyObject *const *arguments, size_t count, enum pt_op op)
{
    if (PT_LIKELY(has_code(arguments, count)) && !pt_calls_try(arguments[0], op))
        return record_slowly(arguments[0], op);
    return pt_py._Py_NoneStruct;
}

static PyObject *on_start(PyObject *self, PyObject *const *arguments, size_t count,
                          PyObject *keywords)
{
    (void)self, (void)keywords;
    return record(arguments, count, PT_OP_CALL);
}

static PyObject *on_resume(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    (void)self, (void)keywords;
    return record(arguments, count, PT_OP_RESUME);
}

static PyObject *on_exit_frame(PyObject *self, PyObject *const *arguments, size_t count,
                               PyObject *keywords)
{
    (void)self, (void)keywords;
    return record(arguments, count, PT_OP_EXIT);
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
    return record(arguments, count, unstarted ? PT_OP_CALL : PT_OP_RESUME);
}

/* From 3.15 that instruction has a cache entry, and the frame may point at it. */
static bool is_at_start(PyObject *const *arguments)
{
    long past = bytes_past_start(arguments);
    return !past || (past == PT_CODE_UNIT_SIZE && pt_py.layout.minor >= 15);
}

static PyObject *on_unwind(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    (void)self, (void)keywords;
    /* A signal handler raised before the start was reported. Under recursion this exit would
     * close the caller's frame. Code without a frame has offsets that mean something else. */
    if (has_code(arguments, count) && is_at_start(arguments) &&
        pt_frame_globals(NULL, arguments[0]))
        return pt_py._Py_NoneStruct;
    return record(arguments, count, PT_OP_UNWIND);
}

static const struct {
    const char *event;
    callback *function;
} callbacks[] = {
    {"PY_START", on_start},      {"PY_RESUME", on_resume}, {"PY_RETURN", on_exit_frame},
    {"PY_YIELD", on_exit_frame}, {"PY_THROW", on_throw},   {"PY_UNWIND", on_unwind},
};

static PyObject *do_nothing(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)self, (void)arguments, (void)count;
    return pt_py._Py_NoneStruct;
}

/* A built-in function whose vectorcall is ours, which skips the wrapper and its recursion check. */
static PyObject *new_callback(callback *function)
{
    static const struct pt_method_def method = {"pytrace", do_nothing, PT_METH_FASTCALL};
    PyObject *object = pt_py.PyCFunction_NewEx(&method, NULL, NULL);
    if (object)
        PT_FIELD(callback *, object, pt_py.layout.builtin_vectorcall) = function;
    return object;
}

/* Returns the event's bit, or 0. */
static long register_callback(PyObject *monitoring, const char *event, callback *function)
{
    PyObject *events = pt_python_attribute(monitoring, "events");
    PyObject *number = pt_python_attribute(events, event);
    long bit = number ? pt_py.PyLong_AsLong(number) : 0;
    pt_py.Py_DecRef(number);
    pt_py.Py_DecRef(events);
    bool registered = bit > 0 && pt_python_succeeded(pt_py.PyObject_CallMethod(
                                     monitoring, "register_callback", "ilN",
                                     pt_config.settings.tool_id, bit, new_callback(function)));
    return registered ? bit : 0;
}

/* In 3.12 the frozen modules' code outlives a finalization, and keeps an instrumentation version
 * that the new interpreter would take for its own. Each restart moves ours on. */
static void outrun_stale_instrumentation(PyObject *monitoring)
{
    static unsigned earlier_starts;
    for (unsigned i = 0; pt_py.layout.minor == 12 && i < 2 * earlier_starts; i++)
        pt_python_succeeded(pt_py.PyObject_CallMethod(monitoring, "restart_events", NULL));
    earlier_starts++;
}

bool pt_monitoring_install(bool main_interpreter)
{
    int tool = pt_config.settings.tool_id;
    PyObject *monitoring = pt_py.PySys_GetObject("monitoring");
    if (!monitoring || !pt_python_succeeded(pt_py.PyObject_CallMethod(monitoring, "use_tool_id",
                                                                      "is", tool, "pytrace")))
        return false;
    if (main_interpreter)
        outrun_stale_instrumentation(monitoring);

    long events = 0;
    for (size_t i = 0; i < PT_COUNT_OF(callbacks); i++) {
        long bit = register_callback(monitoring, callbacks[i].event, callbacks[i].function);
        if (!bit)
            return false;
        events |= bit;
    }
    return pt_python_succeeded(
        pt_py.PyObject_CallMethod(monitoring, "set_events", "il", tool, events));
}
