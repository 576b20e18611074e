/* Callables that are written in C: telling them apart, and their names. */
#pragma once

#include "agent/cpython/api.h"
#include "agent/record/symbol_table.h"

/* The definition of a built-in function or method; else NULL. */
static inline const struct pt_method_def *pt_callable_definition(PyObject *callable)
{
    PyObject *type = pt_type_of(callable);
    if (type == pt_py.PyMethodDescr_Type)
        return PT_MEMBER(struct pt_method_def *, callable, PT_DESCRIPTOR_DEFINITION);
    if (type == pt_py.PyCFunction_Type ||
        PT_MEMBER(PyObject *, type, PT_TYPE_BASE) == pt_py.PyCFunction_Type)
        return PT_MEMBER(struct pt_method_def *, callable, PT_BUILTIN_DEFINITION);
    return NULL;
}

/* A built-in function for the interpreter to call back, or NULL. Its calls take no recursion depth,
 * so they can't fail at the program's limit. `method` has the flags PT_METH_FASTCALL. */
PyObject *pt_callable_new_callback(const struct pt_method_def *method, PyObject *self);

/* Whether it is an extension's function that is not a built-in, such as a ufunc or a Cython
 * function. */
bool pt_callable_is_foreign(PyObject *callable);

/* Identifies a callable by a hash of its names. It is for callables whose address may be reused. */
uint64_t pt_callable_hash(PyObject *callable);

/* False if memory ran out. Either way the symbol is to be released, as for a code object. */
bool pt_callable_describe(PyObject *callable, struct pt_symbol *symbol);
