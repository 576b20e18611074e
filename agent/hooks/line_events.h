/* Sees the lines of the functions whose state has PT_FUNCTION_LINES. */
#pragma once

#include "agent/cpython/api.h"

/* From 3.12: before calls are reported, and before that ends. Without a GIL other threads run
 * meanwhile, and a line without its call would be charged to the caller. */
void pt_line_events_register(bool may_be_stopped);
void pt_line_events_detach_all(void);

/* Before the first call of any function whose lines are wanted. */
void pt_line_events_prepare(void);

/* When such a function is first seen in a recording. */
void pt_line_events_attach(PyObject *code);

/* Chooses or releases a function by its code object, from its next event on. */
void pt_line_events_choose(PyObject *code, bool chosen);
