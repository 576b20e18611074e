/* A function's parameters of every kind, and their values in a frame that is being entered. Nothing
 * here calls the interpreter. */
#pragma once

#include "agent/cpython/frame.h"

/* Where a frame keeps a parameter. */
struct pt_parameter {
    uint32_t variable;
    uint32_t is_in_cell; /* an inner function captures it */
};

/* They are numbered as in co_varnames: positional, keyword-only, *args, **kwargs. */
unsigned pt_parameter_count(PyObject *code);
PyObject *pt_parameter_name(PyObject *code, unsigned index); /* borrowed */
struct pt_parameter pt_parameter_find(PyObject *code, unsigned index);

/* Borrowed, or NULL. */
static inline PyObject *pt_parameter_value(const void *frame, struct pt_parameter parameter)
{
    PyObject *value = pt_frame_untag(
        (&PT_FIELD(uintptr_t, frame, pt_py.layout.frame_variables))[parameter.variable]);
    /* From 3.11 the frame's first instructions make its cells, and a hook may run before them. */
    if (parameter.is_in_cell && value && pt_type_of(value) == pt_py.PyCell_Type)
        return PT_MEMBER(PyObject *, value, PT_CELL_CONTENT);
    return value;
}
