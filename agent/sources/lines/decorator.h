/* The built-in `profile`, for scripts that were written for kernprof. It wraps nothing. */
#pragma once

#include "agent/cpython/api.h"

void pt_lines_provide_decorator(void);

/* Has the lines timed of every function within a callable, a class or a module. */
void pt_lines_choose_within(PyObject *callable);
