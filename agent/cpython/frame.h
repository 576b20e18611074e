/* The interpreter's frames. `frame` is what the frame-evaluation hook was given, or NULL inside a
 * sys.monitoring callback, where it stands for the current one. No exception may be pending. */
#pragma once

#include "agent/cpython/api.h"

/* Borrowed. From 3.14 the pointer's low bits are flags. */
static inline PyObject *pt_frame_code(const void *frame)
{
    return (PyObject *)(PT_FIELD(uintptr_t, frame, pt_py.layout.frame_code) & ~(uintptr_t)7);
}

/* From 3.11 a frame object only points to the frame. */
static inline void *pt_frame_of_object(PyObject *object)
{
    unsigned offset = pt_py.layout.frame_object_data;
    return offset ? PT_FIELD(void *, object, offset) : object;
}

/* Up to 3.11, as a profile function is told of its entry: whether the frame has run before. */
bool pt_frame_is_resuming(void *frame);

/* In 3.11: whether a subscript called it, which the interpreter would inline if it ran untraced. */
bool pt_frame_is_subscript(void *frame);

/* Borrowed. NULL where `code` has no frame, as for Cython's functions. */
PyObject *pt_frame_globals(void *frame, PyObject *code);

/* A positional argument that no inner function captures: a new reference, or NULL. */
PyObject *pt_frame_argument(void *frame, unsigned index, const char *name);

/* The line that a frame which has started is at; below 1 if there is none. */
int pt_frame_line(void *frame, PyObject *code);

/* In 3.11 a frame's object is made on demand, which can start a collection whose finalizers would
 * run unrecorded. Between these two it is put off. The program's code must not run there. */
bool pt_frame_objects_begin(void);
void pt_frame_objects_end(bool result_of_begin);

/* These take the object of a running frame, as PyEval_GetFrame gives it, and borrow from it. */
PyObject *pt_frame_object_code(PyObject *frame);
PyObject *pt_frame_object_globals(PyObject *frame);
PyObject *pt_frame_object_caller(PyObject *frame); /* NULL for none, or with an exception */
