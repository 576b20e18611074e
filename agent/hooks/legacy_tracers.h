/* Up to 3.11, C calls need a thread's one profile function, and lines its one trace function. The
 * frame hook takes them while they are free. The program's own tools always win. */
#pragma once

#include "agent/cpython/api.h"

extern bool pt_legacy_tracers_are_used;

/* The profile function is for every frame, and the trace function for those chosen for lines. */
void pt_legacy_tracers_use_profile(pt_trace_function *function);
void pt_legacy_tracers_use_trace(pt_trace_function *function);
void pt_legacy_tracers_release(void);

/* Around the evaluation of a frame. An exception may be pending. */
bool pt_legacy_tracers_enter(PyThreadState *thread, PyObject *code);
void pt_legacy_tracers_leave(PyThreadState *thread, bool result_of_enter);

/* Suits the slots to the running frame, as after a greenlet's switch. */
void pt_legacy_tracers_refresh(void);

/* Whether the thread's trace function is the one for lines. */
bool pt_legacy_tracers_has_lines(PyThreadState *thread);

/* Puts these two in the slots that the program does not have. False if it has both. */
bool pt_legacy_tracers_borrow(PyThreadState *thread, pt_trace_function *profiler,
                              pt_trace_function *tracer);

/* Whether either of the two is still there. */
bool pt_legacy_tracers_are_borrowed(PyThreadState *thread);

/* Takes them out again. Each slot goes back to its source, or else is emptied. */
void pt_legacy_tracers_give_back(PyThreadState *thread, bool to_c_calls, bool to_lines);

pt_trace_function *pt_legacy_tracers_profile_function(PyThreadState *thread);

/* The borrowers pass on the events that the sources would have had. */
void pt_legacy_tracers_pass_to_profiler(PyObject *object, PyObject *frame, int what,
                                        PyObject *argument);
void pt_legacy_tracers_pass_to_tracer(PyObject *object, PyObject *frame, int what,
                                      PyObject *argument);
