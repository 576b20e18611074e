/* Finds the program's own function behind a use of a lock, by looking past the standard library's
 * frames on the calling thread's stack. Each function needs the GIL, and no pending exception. */
#pragma once

#include "agent/cpython/api.h"

/* The symbol of the innermost function outside the standard library, or of the one that a pool's
 * thread has just run. Without either, it is the innermost function that is not itself part of a
 * lock, a queue or a future. 0 if there is none. */
uint32_t pt_lock_caller(void);

/* The code that a function, a method or a functools.partial runs: a new reference, or NULL. */
PyObject *pt_lock_code_of(PyObject *callable);

/* The symbol of a code object that has run in this recording; else 0. */
uint32_t pt_lock_symbol_of(PyObject *code);

/* Describes an object that is being made, as in "Queue made at app.py:12". `kind` is used unless
 * the object is part of another of the standard library's. The text lasts for good; NULL if there
 * is no room for it. `condition` is returned for the lock that Condition.wait makes to sleep on. */
const char *pt_lock_describe_new(const char *kind, const char *condition);
