#include "agent/hooks/subscript.h"

/* The first release that was seen to ask the hook. */
#define FIXED_IN_MICRO 7

/* The interpreter counts versions up from 1. */
#define FIRST_VERSION 0x80000000u

bool pt_subscript_is_inlined(void)
{
    return pt_py.micro < FIXED_IN_MICRO;
}

void pt_subscript_protect(PyObject *function)
{
    static uint32_t given;
    uint32_t *version = &PT_FIELD(uint32_t, function, pt_py.layout.function_version);
    if (*version <= UINT16_MAX)
        *version = FIRST_VERSION | given++;
}

void pt_subscript_protect_in(PyObject *class_namespace)
{
    if (!pt_py.PyType_IsSubtype(pt_type_of(class_namespace), pt_py.PyDict_Type))
        return;
    PyObject *method = pt_py.PyDict_GetItemString(class_namespace, "__getitem__");
    if (method && pt_type_of(method) == pt_py.PyFunction_Type)
        pt_subscript_protect(method);
}
