/* The part of the C API that only the module needs. It is looked up at the first import. */
#pragma once

#include "agent/cpython/text.h"

struct pt_slot {
    int id;
    void *value;
};

struct pt_type_spec {
    const char *name;
    int basic_size, item_size;
    unsigned flags;
    const struct pt_slot *slots;
};

/* clang-format off */
#define PT_MODULE_API(FUNCTION, DATA)                                                              \
    DATA(PyExc_Exception, PyObject *)                                                              \
    DATA(PyExc_TypeError, PyObject *)                                                              \
    FUNCTION(PyBool_FromLong, PyObject *, (long))                                                  \
    FUNCTION(PyCallable_Check, int, (PyObject *))                                                  \
    FUNCTION(PyObject_HasAttrString, int, (PyObject *, const char *))                                                  \
    FUNCTION(PyErr_ExceptionMatches, int, (PyObject *))                                            \
    FUNCTION(PyErr_Format, PyObject *, (PyObject *, const char *, ...))                            \
    FUNCTION(PyIndex_Check, int, (PyObject *))                                                     \
    FUNCTION(PyLong_AsLongLongAndOverflow, long long, (PyObject *, int *))                         \
    FUNCTION(PyModuleDef_Init, PyObject *, (void *))                                               \
    FUNCTION(PyModule_GetState, void *, (PyObject *))                                              \
    FUNCTION(PyObject_GC_Del, void, (void *))                                                      \
    FUNCTION(PyObject_GC_UnTrack, void, (void *))                                                  \
    FUNCTION(PyType_FromSpec, PyObject *, (const struct pt_type_spec *))                           \
    FUNCTION(PyType_GenericAlloc, PyObject *, (PyObject *, ssize_t))
/* clang-format on */

struct pt_module_api {
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations. */
#define PT_MODULE_FUNCTION(name, result, parameters) result(*name) parameters;
    /* NOLINTEND(bugprone-macro-parentheses) */
    PT_MODULE_API(PT_MODULE_FUNCTION, PT_DATA_MEMBER)
};

extern struct pt_module_api pt_module_py;

/* False if the interpreter lacks any of it. */
bool pt_module_load_api(void);

enum {
    PT_METH_KEYWORDS = 2,
};

/* For a table of methods, whose member has the type of one calling convention. */
#define PT_METHOD(function) ((void *)(function))

static inline size_t pt_object_header_size(void)
{
    return pt_py.layout.object_type + sizeof(PyObject *);
}

static inline bool pt_is_instance(const PyObject *object, PyObject *type)
{
    return pt_type_of(object) == type || pt_py.PyType_IsSubtype(pt_type_of(object), type);
}

/* Raises TypeError, with a format as for PyErr_Format, and gives NULL. */
#define PT_TYPE_ERROR(...) pt_module_py.PyErr_Format(*pt_module_py.PyExc_TypeError, __VA_ARGS__)
