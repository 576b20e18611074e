#include "agent/hooks/line_events.h"

#include "agent/cpython/frame.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/open_frames.h"
#include "agent/hooks/choice.h"
#include "agent/hooks/frame_hook.h"
#include "agent/hooks/legacy_tracers.h"
#include "agent/hooks/monitoring.h"

static long line_events;         /* their bits in sys.monitoring */
static PyObject *attached_codes; /* a list, kept only if the recording may be stopped */
static atomic_bool is_detached;

static bool uses_monitoring(void)
{
    return pt_py.layout.hook == PT_HOOK_MONITORING;
}

static bool is_chosen(uint64_t state)
{
    return pt_function_flags(state) & PT_FUNCTION_LINES;
}

static __attribute__((noinline)) void record_slowly(PyObject *code, uint32_t tag)
{
    uint32_t generation = pt_open_frames_catch_up(NULL);
    uint64_t state = pt_code_state(code);
    /* If the trace has not seen this frame's entry, the line would go to another function. */
    if (generation && is_chosen(state) && pt_function_generation(state) == generation)
        pt_record(tag);
}

static inline void record(PyObject *code, long line)
{
    struct pt_cursor *cursor = pt_cursor;
    uint64_t state = pt_code_state(code);
    uint32_t tag = pt_tag(PT_OP_LINE, (uint32_t)line);
    if (PT_LIKELY(is_chosen(state) && (unsigned long)line < PT_LINE_CONTINUES) &&
        (pt_function_generation(state) != cursor->generation || !pt_cursor_try(cursor, tag)))
        record_slowly(code, tag);
}

static long number_of(PyObject *integer)
{
    long number = pt_py.PyLong_AsLong(integer);
    if (PT_UNLIKELY(number == -1))
        pt_py.PyErr_Clear();
    return number;
}

static PyObject *on_line(PyObject *self, PyObject *const *arguments, size_t count,
                         PyObject *keywords)
{
    (void)self, (void)keywords;
    if (pt_callback_has_code(arguments, count, 2))
        record(arguments[0], number_of(arguments[1]));
    return pt_py._Py_NoneStruct;
}

/* sys.settrace counts each turn of a loop that fits on one line, but sys.monitoring sends no line
 * event for it. A backward jump within one line stands in for that event. */
static PyObject *on_jump(PyObject *self, PyObject *const *arguments, size_t count,
                         PyObject *keywords)
{
    static PT_THREAD_LOCAL struct {
        const PyObject *code;
        uint64_t state;
        int from, line;
    } last;
    (void)self, (void)keywords;
    if (!pt_callback_has_code(arguments, count, 3))
        return pt_py._Py_NoneStruct;
    PyObject *code = arguments[0];
    int from = (int)number_of(arguments[1]);
    if (last.code != code || last.from != from || last.state != pt_code_state(code)) {
        int to = (int)number_of(arguments[2]), line = pt_py.PyCode_Addr2Line(code, to);
        if (to > from || line != pt_py.PyCode_Addr2Line(code, from))
            return pt_monitoring_disable;
        last = (__typeof__(last)){code, pt_code_state(code), from, line};
    }
    record(code, last.line);
    return pt_py._Py_NoneStruct;
}

static int on_trace(PyObject *object, PyObject *frame, int what, PyObject *argument)
{
    (void)object, (void)argument;
    if (what == PT_TRACE_LINE)
        record(pt_frame_object_code(frame), PT_FIELD(int, frame, pt_py.layout.frame_object_line));
    return 0;
}

static bool is_in_main_interpreter(void)
{
    return pt_interpreter_of(pt_py.PyThreadState_GetUnchecked()) == pt_py.PyInterpreterState_Main();
}

void pt_line_events_prepare(void)
{
    if (uses_monitoring())
        pt_frame_hook_hand_over(PT_REASON_LINES);
    else
        pt_legacy_tracers_use_trace(on_trace);
}

void pt_line_events_attach(PyObject *code)
{
    if (!uses_monitoring() || is_detached)
        return;
    /* This may wait for the other threads, one of which is stopping the recording. */
    bool attached = line_events && pt_monitoring_set_local_events(code, line_events);
    if (is_detached || !pt_cursor->generation)
        return;
    if (!attached)
        pt_record_note(PT_NOTE_LOSS, "lines are missing: sys.monitoring refuses to report them");
    else if (attached_codes && is_in_main_interpreter())
        pt_py.PyList_Append(attached_codes, code);
}

void pt_line_events_choose(PyObject *code, bool chosen)
{
    uint64_t state = pt_code_state(code);
    if (chosen == is_chosen(state) && (!chosen || pt_function_flags(state) & PT_FUNCTION_LASTING))
        return;
    /* With no generation, its next event is a first sight again. */
    pt_code_set_state(code,
                      pt_function_state(chosen ? PT_FUNCTION_LINES | PT_FUNCTION_LASTING : 0, 0));
    if (chosen)
        pt_line_events_prepare();
    if (uses_monitoring() && !chosen && line_events)
        pt_monitoring_set_local_events(code, 0);
    else if (uses_monitoring() && pt_function_flags(state) & PT_FUNCTION_DROPPED)
        pt_monitoring_restart();
}

void pt_line_events_register(bool may_be_stopped)
{
    is_detached = false;
    line_events = pt_monitoring_register("LINE", on_line) | pt_monitoring_register("JUMP", on_jump);
    if (may_be_stopped)
        attached_codes = pt_py.Py_BuildValue("[]");
}

void pt_line_events_detach_all(void)
{
    PyObject *codes = attached_codes;
    is_detached = true;
    attached_codes = NULL;
    for (ssize_t i = 0; codes && i < pt_py.PyList_Size(codes); i++)
        pt_monitoring_set_local_events(pt_py.PyList_GetItem(codes, i), 0);
    pt_py.Py_DecRef(codes);
    line_events = 0;
}
