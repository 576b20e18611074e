/* While C calls are watched, the interpreter tells a profile function of the return from the very
 * call that set it. Untraced it does not, and the `profile` module fails on that event. */
#pragma once

#include "agent/cpython/api.h"

/* Keeps that event from the program's function, whenever that replaces `ours`, which may be NULL.
 */
void pt_set_profile_hide_return(pt_trace_function *ours);
