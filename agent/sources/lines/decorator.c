#include "agent/sources/lines/decorator.h"

#include "agent/dispatch/function_filter.h"
#include "agent/hooks/line_events.h"

#define LAYERS_MAX 8
#define TAKES_KEYWORDS (PT_METH_FASTCALL | 2)

static void choose(PyObject *object, unsigned layers)
{
    /* The attributes that lead to the inner function of a method, a property, a partial function,
     * or a wrapper made with functools.wraps. */
    static const char *const inner_names[] = {"__func__", "fget", "fset",
                                              "fdel",     "func", "__wrapped__"};
    if (pt_type_of(object) == pt_py.PyFunction_Type) {
        PyObject *code = pt_python_attribute(object, "__code__");
        if (code) {
            pt_line_events_choose(code, true);
            pt_function_filter_note_decorator();
        }
        pt_py.Py_DecRef(code);
    }
    for (size_t i = 0; layers < LAYERS_MAX && i < PT_COUNT_OF(inner_names); i++) {
        PyObject *inner = pt_python_attribute(object, inner_names[i]);
        if (inner)
            choose(inner, layers + 1);
        pt_py.Py_DecRef(inner);
    }
}

void pt_lines_choose_within(PyObject *callable)
{
    bool has_members = pt_py.PyType_IsSubtype(pt_type_of(callable), pt_py.PyType_Type) ||
                       pt_type_of(callable) == pt_py.PyModule_Type;
    PyObject *members = has_members ? pt_python_attribute(callable, "__dict__") : NULL;
    PyObject *copy = members ? pt_py.PyObject_CallMethod(members, "copy", NULL) : NULL, *member;
    for (ssize_t at = 0; copy && pt_type_of(copy) == pt_py.PyDict_Type &&
                         pt_py.PyDict_Next(copy, &at, NULL, &member);)
        choose(member, 0);
    pt_python_succeeded(copy);
    pt_py.Py_DecRef(members);
    if (!has_members)
        choose(callable, 0);
}

static PyObject *decorate(PyObject *self, PyObject *const *arguments, ssize_t count,
                          PyObject *keywords)
{
    (void)self;
    if (!count && (!keywords || !pt_py.PyTuple_Size(keywords)))
        return pt_python_none();
    pt_lines_choose_within(arguments[0]);
    pt_py.Py_IncRef(arguments[0]);
    return arguments[0];
}

static PyObject *do_nothing(PyObject *self, PyObject *const *arguments, ssize_t count,
                            PyObject *keywords)
{
    (void)self, (void)arguments, (void)count, (void)keywords;
    return pt_python_none();
}

/* Built-in functions don't bind, so these are not given the instance. */
static const struct pt_method_def methods[] = {
    {"__call__", (void *)decorate, TAKES_KEYWORDS},
    {"add_function", (void *)decorate, TAKES_KEYWORDS},
    {"add_callable", (void *)decorate, TAKES_KEYWORDS},
    {"add_class", (void *)decorate, TAKES_KEYWORDS},
    {"add_module", (void *)decorate, TAKES_KEYWORDS},
    {"enable", (void *)do_nothing, TAKES_KEYWORDS},
    {"disable", (void *)do_nothing, TAKES_KEYWORDS},
    {"enable_by_count", (void *)do_nothing, TAKES_KEYWORDS},
    {"disable_by_count", (void *)do_nothing, TAKES_KEYWORDS},
    {"dump_stats", (void *)do_nothing, TAKES_KEYWORDS},
    {"print_stats", (void *)do_nothing, TAKES_KEYWORDS},
    {"__enter__", (void *)do_nothing, TAKES_KEYWORDS},
    {"__exit__", (void *)do_nothing, TAKES_KEYWORDS},
};

void pt_lines_provide_decorator(void)
{
    PyObject *module = pt_py.PyUnicode_FromString("pytrace");
    PyObject *members = module ? pt_py.Py_BuildValue("{sO}", "__module__", module) : NULL;
    for (size_t i = 0; members && i < PT_COUNT_OF(methods); i++) {
        PyObject *method = pt_py.PyCFunction_NewEx(&methods[i], NULL, module);
        if (method)
            pt_py.PyDict_SetItemString(members, methods[i].name, method);
        pt_python_succeeded(method);
    }
    PyObject *type =
        members ? pt_py.PyObject_CallFunction(pt_py.PyType_Type, "s()O", "Profile", members) : NULL;
    PyObject *profile = type ? pt_py.PyObject_CallFunctionObjArgs(type, NULL) : NULL;
    if (profile)
        pt_py.PyDict_SetItemString(pt_py.PyEval_GetBuiltins(), "profile", profile);
    PT_PYTHON_RELEASE(profile, type, members, module);
    pt_py.PyErr_Clear();
}
