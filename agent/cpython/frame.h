/* The interpreter's frames. `frame` is what the frame-evaluation hook was given, or NULL inside a
 * sys.monitoring callback, where it stands for the current one. No exception may be pending. */
#pragma once

#include "agent/cpython/api.h"

/* Borrowed. NULL where `code` has no frame, as for Cython's functions. */
PyObject *pt_frame_globals(void *frame, PyObject *code);

/* A positional argument that no inner function captures: a new reference, or NULL. */
PyObject *pt_frame_argument(void *frame, unsigned index, const char *name);

/* Visits the calling thread's running frames, innermost first, while `visit` returns true. */
void pt_frames_walk(bool (*visit)(void *context, PyObject *code, PyObject *globals), void *context);
