#include "agent/sources/lines/lines.h"

#include "agent/cpython/frame.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/open_frames.h"
#include "agent/hooks/legacy_tracers.h"
#include "agent/hooks/monitoring.h"
#include "agent/session/config.h"
#include "format/config/pattern.h"

static long line_events;         /* their bits in sys.monitoring */
static PyObject *attached_codes; /* a list, in a recording that may be stopped */
static atomic_bool is_detached;

static bool uses_monitoring(void)
{
    return pt_py.layout.hook == PT_HOOK_MONITORING;
}

static bool is_chosen(uint64_t word)
{
    return pt_function_flags(word) & PT_FUNCTION_LINES;
}

static __attribute__((noinline)) void record_slowly(PyObject *code, uint32_t tag)
{
    uint32_t generation = pt_open_frames_catch_up(NULL);
    uint64_t word = pt_code_state(code);
    /* Else its frame is not on the trace's stack, and the line would go to another function. */
    if (generation && is_chosen(word) && pt_function_generation(word) == generation)
        pt_record(tag);
}

static inline void record(PyObject *code, long line)
{
    struct pt_cursor *cursor = pt_cursor;
    uint64_t word = pt_code_state(code);
    uint32_t tag = pt_tag(PT_OP_LINE, (uint32_t)line);
    if (PT_LIKELY(is_chosen(word) && (unsigned long)line < PT_LINE_CONTINUES) &&
        (pt_function_generation(word) != cursor->generation || !pt_cursor_try(cursor, tag)))
        record_slowly(code, tag);
}

void pt_lines_continue(int line)
{
    if (line > 0 && (unsigned)line < PT_LINE_CONTINUES)
        pt_record(pt_tag(PT_OP_LINE, (uint32_t)line | PT_LINE_CONTINUES));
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

/* A loop within one line has no line event for its turns, which sys.settrace counts. */
static PyObject *on_jump(PyObject *self, PyObject *const *arguments, size_t count,
                         PyObject *keywords)
{
    static PT_THREAD_LOCAL struct {
        const PyObject *code;
        uint64_t word;
        int from, line;
    } last;
    (void)self, (void)keywords;
    if (!pt_callback_has_code(arguments, count, 3))
        return pt_py._Py_NoneStruct;
    PyObject *code = arguments[0];
    int from = (int)number_of(arguments[1]);
    if (last.code != code || last.from != from || last.word != pt_code_state(code)) {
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

void pt_lines_attach(const struct pt_code_use *use, const struct pt_symbol *symbol, uint32_t id)
{
    PyObject *code = use->code;
    pt_lines_record_source(use, symbol, id);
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

void pt_lines_choose(PyObject *code, bool chosen)
{
    uint64_t word = pt_code_state(code);
    if (chosen == is_chosen(word) && (!chosen || pt_function_flags(word) & PT_FUNCTION_LASTING))
        return;
    pt_code_set_state(code,
                      pt_function_state(chosen ? PT_FUNCTION_LINES | PT_FUNCTION_LASTING : 0, 0));
    if (!uses_monitoring() && chosen)
        pt_legacy_tracers_use_trace(on_trace);
    else if (uses_monitoring() && !chosen && line_events)
        pt_monitoring_set_local_events(code, 0);
    else if (uses_monitoring() && pt_function_flags(word) & PT_FUNCTION_DROPPED)
        pt_monitoring_restart();
}

static bool wants_decorator(void)
{
    const char *list = pt_config.settings.lines ?: "";
    for (struct pt_text item; pt_patterns_take(&list, &item);)
        if (pt_pattern_is_decorator(item))
            return true;
    return false;
}

bool pt_lines_is_copy_of_decorated(const struct pt_code_use *use, const struct pt_symbol *symbol)
{
    /* A copy's globals have its module's `__file__`, but are not a real module's. */
    return pt_config.settings.lines && use->globals && wants_decorator() &&
           !pt_py.PyDict_GetItemString(use->globals, "__spec__") &&
           pt_py.PyDict_GetItemString(use->globals, "__file__") &&
           !pt_text_is(symbol->name, "<module>") && pt_lines_source_is_decorated(use, symbol);
}

void pt_lines_register(bool main_interpreter)
{
    is_detached = false;
    line_events = pt_monitoring_register("LINE", on_line) | pt_monitoring_register("JUMP", on_jump);
    if (main_interpreter && pt_config.starts_late)
        attached_codes = pt_py.Py_BuildValue("[]");
}

void pt_lines_detach_all(void)
{
    PyObject *codes = attached_codes;
    is_detached = true;
    attached_codes = NULL;
    for (ssize_t i = 0; codes && i < pt_py.PyList_Size(codes); i++)
        pt_monitoring_set_local_events(pt_py.PyList_GetItem(codes, i), 0);
    pt_py.Py_DecRef(codes);
    line_events = 0;
}

static void start(bool main_interpreter)
{
    (void)main_interpreter;
    if (!uses_monitoring() && pt_config.settings.lines)
        pt_legacy_tracers_use_trace(on_trace);
    if (wants_decorator())
        pt_lines_provide_decorator();
}

/* `from line_profiler import profile`, which does nothing unless kernprof switches it on. */
static void on_explicit_decorator(const struct pt_call *call)
{
    PyObject *function = call->op == PT_OP_CALL && wants_decorator()
                             ? pt_frame_argument(call->frame, 1, "func")
                             : NULL;
    if (function)
        pt_lines_choose_within(function);
    pt_py.Py_DecRef(function);
}

const struct pt_source pt_source_lines = {
    .start = start,
    .watches =
        (const struct pt_watch[]){
            {"line_profiler.explicit_profiler", "__call__", 2, on_explicit_decorator},
            {0},
        },
};
