/* Records one Python value as an argument of the innermost frame. It never runs the program's code,
 * keeps no reference, and leaves errno and any pending exception as they were. */
#pragma once

#include "agent/sources/arguments/plans.h"

/* `value` is the parameter or the result with which the name starts; NULL if it can't be read. */
void pt_argument_record(struct pt_argument_name *name, PyObject *value, bool is_entry);
