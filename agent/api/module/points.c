/* instant(), counter() and recording(). */
#include "agent/api/module/functions.h"
#include "agent/api/module/values.h"
#include "agent/cpython/text.h"

enum {
    NAME,
    VALUE,
    UNIT,
    PARAMETER_COUNT
};

PyObject *pt_module_instant(PyObject *module, PyObject *const *arguments, ssize_t count,
                            PyObject *keywords)
{
    (void)module;
    struct pt_named_call call;
    if (!pt_named_call_parse(&call, "instant", arguments, count, keywords) ||
        !pt_check_name("instant", call.name))
        return NULL;
    if (!pt_spans_are_enabled())
        return pt_python_none();

    struct pt_values values = {0};
    pt_marks_catch_up();
    bool copied = !pt_spans_are_recorded() || pt_values_copy(&values, &call);
    struct pt_span_thread *thread = copied ? pt_span_thread_enter() : NULL;
    if (thread) {
        if (values.name.bytes && pt_mark_instant(thread, values.name))
            pt_values_record(thread, &values);
        pt_span_thread_leave(thread);
    }
    pt_values_release(&values);
    return copied ? pt_python_none() : NULL;
}

static bool parse_counter(PyObject *given[PARAMETER_COUNT], PyObject *const *arguments,
                          ssize_t count, PyObject *keywords)
{
    static const char *const names[] = {"name", "value", "unit"};
    ssize_t total = count + (keywords ? pt_py.PyTuple_Size(keywords) : 0);
    for (ssize_t i = 0; i < total; i++) {
        ssize_t place = i < count ? i : 0;
        while (i >= count && place < PARAMETER_COUNT &&
               !pt_text_equals(pt_py.PyTuple_GetItem(keywords, i - count), names[place]))
            place++;
        if (place >= PARAMETER_COUNT || given[place])
            return false;
        given[place] = arguments[i];
    }
    if (given[UNIT] == pt_py._Py_NoneStruct)
        given[UNIT] = NULL;
    return given[NAME] && given[VALUE] &&
           (!given[UNIT] || pt_is_instance(given[UNIT], pt_py.PyUnicode_Type));
}

static bool set_number(struct pt_mark_value *sample, PyObject *value)
{
    if (pt_mark_value_set_integer(sample, value))
        return true;
    if (!pt_py.PyErr_Occurred()) {
        sample->type = PT_VALUE_DOUBLE;
        sample->real = pt_py.PyFloat_AsDouble(value);
    }
    return !pt_py.PyErr_Occurred();
}

PyObject *pt_module_counter(PyObject *module, PyObject *const *arguments, ssize_t count,
                            PyObject *keywords)
{
    (void)module;
    PyObject *given[PARAMETER_COUNT] = {0};
    struct pt_mark_value sample;
    if (!parse_counter(given, arguments, count, keywords))
        return PT_TYPE_ERROR("counter() takes a name, a value and, optionally, a str as its unit");
    if (!pt_check_name("counter", given[NAME]) || !set_number(&sample, given[VALUE]))
        return NULL;
    if (pt_spans_are_enabled()) {
        struct pt_text unit = pt_text_copy(given[UNIT]);
        sample.name = pt_text_copy(given[NAME]);
        pt_mark_counter(&sample, unit);
        pt_text_free(sample.name);
        pt_text_free(unit);
    }
    return pt_python_none();
}

PyObject *pt_module_recording(PyObject *module, PyObject *const *arguments, ssize_t count,
                              PyObject *keywords)
{
    (void)module, (void)arguments;
    if (count || keywords)
        return PT_TYPE_ERROR("recording() takes no arguments");
    return pt_module_py.PyBool_FromLong(pt_spans_are_recorded());
}
