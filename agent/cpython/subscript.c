#include "agent/cpython/subscript.h"

#include "agent/cpython/classes.h"
#include "agent/cpython/contents.h"
#include "agent/cpython/own_work.h"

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

static void protect_class(PyObject *type)
{
    if (PT_MEMBER(PyObject *, type, PT_TYPE_DICT))
        pt_subscript_protect_in(PT_MEMBER(PyObject *, type, PT_TYPE_DICT));
}

void pt_subscript_watch_types(void)
{
    pt_classes_watch_new(protect_class);
}

void pt_subscript_protect_all(void)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    pt_classes_visit_all(protect_class);
    pt_own_work_end(&work);
}
