#include "agent/cpython/subscript.h"

#include "agent/cpython/contents.h"
#include "agent/cpython/own_work.h"
#include "agent/cpython/patch.h"

/* The interpreter counts versions up from 1. */
#define FIRST_VERSION 0x80000000u

void pt_subscript_protect(PyObject *function)
{
    static uint32_t given;
    uint32_t *version = &PT_FIELD(uint32_t, function, pt_py.layout.function_version);
    if (*version <= UINT16_MAX)
        *version = FIRST_VERSION | given++;
}

void pt_subscript_allow_inlining(void *frame)
{
    PyObject *function = PT_FIELD(PyObject *, frame, pt_py.layout.frame_function);
    uint32_t *version = &PT_FIELD(uint32_t, function, pt_py.layout.function_version);
    if (*version >= FIRST_VERSION)
        *version = 0;
}

void pt_subscript_protect_in(PyObject *class_namespace)
{
    if (!pt_py.PyType_IsSubtype(pt_type_of(class_namespace), pt_py.PyDict_Type))
        return;
    PyObject *method = pt_py.PyDict_GetItemString(class_namespace, "__getitem__");
    if (method && pt_type_of(method) == pt_py.PyFunction_Type)
        pt_subscript_protect(method);
}

static pt_init_function *real_type_init;

static int initialize_type(PyObject *type, PyObject *arguments, PyObject *keywords)
{
    if (pt_py.PyTuple_Size(arguments) == 3)
        pt_subscript_protect_in(pt_py.PyTuple_GetItem(arguments, 2));
    return real_type_init(type, arguments, keywords);
}

void pt_subscript_watch_types(void)
{
    pt_patch_init(pt_py.PyType_Type, initialize_type, (void *)&real_type_init);
}

void pt_subscript_protect_all(void)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    PyObject *root = PT_MEMBER(PyObject *, pt_py.PyType_Type, PT_TYPE_BASE);
    PyObject *types = pt_py.Py_BuildValue("[O]", root);
    for (ssize_t i = 0; types && i < pt_py.PyList_Size(types); i++) {
        PyObject *type = pt_py.PyList_GetItem(types, i);
        if (PT_MEMBER(PyObject *, type, PT_TYPE_DICT))
            pt_subscript_protect_in(PT_MEMBER(PyObject *, type, PT_TYPE_DICT));
        PyObject *heirs = pt_py.PyObject_CallMethod(pt_py.PyType_Type, "__subclasses__", "O", type);
        /* A class with several bases is taken from its main one. */
        for (ssize_t j = 0; heirs && j < pt_py.PyList_Size(heirs); j++)
            if (PT_MEMBER(PyObject *, pt_py.PyList_GetItem(heirs, j), PT_TYPE_BASE) == type)
                pt_py.PyList_Append(types, pt_py.PyList_GetItem(heirs, j));
        pt_py.Py_DecRef(heirs);
        pt_py.PyErr_Clear();
    }
    pt_python_succeeded(types);
    pt_own_work_end(&work);
}
