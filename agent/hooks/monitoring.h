/* Sees calls through sys.monitoring, from 3.12, and shares its tool id with the other hooks. */
#pragma once

#include "agent/cpython/api.h"

/* Takes the tool id in the current interpreter, and registers the callbacks for calls. False if
 * another tool has it. */
bool pt_monitoring_open(int id, bool main_interpreter, bool program_is_running);

/* Switches the events of entries and exits on. False if the interpreter refuses. */
bool pt_monitoring_report_calls(void);

/* Unregisters every callback, and frees the tool id. */
void pt_monitoring_remove(void);

/* It is called with (code, byte offset or line, ...). None and DISABLE are immortal, so it may
 * return them without taking a reference. */
typedef PyObject *pt_callback(PyObject *self, PyObject *const *arguments, size_t count,
                              PyObject *keywords);

extern PyObject *pt_monitoring_disable;

/* Extensions can send events too, with any object as the code. */
static inline bool pt_callback_has_code(PyObject *const *arguments, size_t count, size_t least)
{
    size_t without_flag = count << 1 >> 1;
    return without_flag >= least && pt_type_of(arguments[0]) == pt_py.PyCode_Type;
}

/* Returns the event's bit, or 0. */
long pt_monitoring_register(const char *name, pt_callback *callback);

/* Adds to the events of all code, or sets those of one code object. */
bool pt_monitoring_add_events(long events);
bool pt_monitoring_set_local_events(PyObject *code, long events);

/* Undoes every DISABLE, of other tools too. */
void pt_monitoring_restart(void);

/* Has `observer` see the arguments of every callback in the current interpreter before it runs.
 * `event` is a name such as "JUMP". */
typedef void pt_callback_observer(const char *event, PyObject *const *arguments, size_t count);
void pt_monitoring_observe(pt_callback_observer *observer);
