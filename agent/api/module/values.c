#include "agent/api/module/values.h"

#include "agent/cpython/text.h"

#include <stdlib.h>

bool pt_named_call_parse(struct pt_named_call *call, const char *function,
                         PyObject *const *arguments, ssize_t count, PyObject *keywords)
{
    *call = (struct pt_named_call){
        .name = count == 1 ? arguments[0] : NULL,
        .keywords = keywords,
        .values = arguments + count,
        .count = keywords ? pt_py.PyTuple_Size(keywords) : 0,
    };
    for (ssize_t i = 0; !count && i < call->count; i++)
        if (pt_text_equals(pt_py.PyTuple_GetItem(keywords, i), "name"))
            call->name = call->values[i];
    if (!call->name)
        PT_TYPE_ERROR("%s() takes a name, and then only keyword arguments", function);
    return call->name;
}

bool pt_check_name(const char *function, PyObject *name)
{
    if (pt_is_instance(name, pt_py.PyUnicode_Type))
        return true;
    PT_TYPE_ERROR("%s() takes a str as its name, not %.100R", function, name);
    return false;
}

bool pt_mark_value_set_integer(struct pt_mark_value *argument, PyObject *value)
{
    int overflow = 0;
    if (!pt_module_py.PyIndex_Check(value))
        return false;
    argument->type = PT_VALUE_INTEGER;
    argument->integer = pt_module_py.PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && (argument->integer != -1 || !pt_py.PyErr_Occurred());
}

/* False if the exception must reach the program. */
static bool drop_failure(void)
{
    if (pt_py.PyErr_Occurred() &&
        !pt_module_py.PyErr_ExceptionMatches(*pt_module_py.PyExc_Exception))
        return false;
    pt_py.PyErr_Clear();
    return true;
}

static bool copy_value(struct pt_mark_value *argument, PyObject *value)
{
    if (pt_mark_value_set_integer(argument, value))
        return true;
    if (!drop_failure())
        return false;
    if (pt_is_instance(value, pt_py.PyFloat_Type)) {
        argument->type = PT_VALUE_DOUBLE;
        argument->real = pt_py.PyFloat_AsDouble(value);
        return true;
    }
    PyObject *text = pt_py.PyObject_Str(value);
    if (!text && !drop_failure())
        return false;
    text = text ? text : pt_py.PyUnicode_FromString("<str() failed>");
    argument->type = PT_VALUE_TEXT;
    argument->text = pt_text_copy(text);
    return pt_python_succeeded(text) || drop_failure();
}

bool pt_values_copy(struct pt_values *values, const struct pt_named_call *call)
{
    *values = (struct pt_values){.name = pt_text_copy(call->name)};
    if (call->count && !(values->items = calloc((size_t)call->count, sizeof *values->items)))
        pt_record_lost();
    for (ssize_t i = 0; values->items && i < call->count; i++) {
        PyObject *keyword = pt_py.PyTuple_GetItem(call->keywords, i);
        if (call->values[i] == call->name && pt_text_equals(keyword, "name"))
            continue;
        struct pt_mark_value *argument = &values->items[values->count++];
        argument->name = pt_text_copy(keyword);
        if (!copy_value(argument, call->values[i]))
            return false;
    }
    return true;
}

void pt_values_record(struct pt_span_thread *thread, const struct pt_values *values)
{
    for (size_t i = 0; i < values->count; i++)
        pt_mark_argument(thread, &values->items[i]);
}

void pt_values_release(const struct pt_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        pt_text_free(values->items[i].name);
        pt_text_free(values->items[i].text);
    }
    free(values->items);
    pt_text_free(values->name);
}
