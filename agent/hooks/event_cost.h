/* Measures what an event costs, by timing calls of an empty function without the hook and with it.
 */
#pragma once

#include "agent/cpython/api.h"

struct pt_cost_probe {
    PyObject *globals, *turns;
    uint64_t untraced_ns;
};

/* Before the call hook is installed, in an interpreter that has not yet run any of the program. */
void pt_cost_begin(struct pt_cost_probe *probe);

/* After that, if it was installed. It puts the result into the trace, and none of the calls. */
void pt_cost_finish(struct pt_cost_probe *probe, bool is_hooked);
