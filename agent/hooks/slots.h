/* Up to 3.11, C calls need a thread's one profile function, and lines its one trace function. The
 * frame hook takes them while they are free. The program's own tools always win. */
#pragma once

#include "agent/cpython/api.h"

extern bool pt_slots_are_used;

/* The profile function is for every frame, and the trace function for those chosen for lines. */
void pt_slots_use_profile(pt_trace_function *function);
void pt_slots_use_trace(pt_trace_function *function);
void pt_slots_release(void);

/* Around the evaluation of a frame. An exception may be pending. */
bool pt_slots_enter(PyThreadState *thread, PyObject *code);
void pt_slots_leave(PyThreadState *thread, bool result_of_enter);

/* Suits the slots to the running frame, as after a greenlet's switch. */
void pt_slots_refresh(void);
