/* How outputs describe a wait, and which single waits they show. */
#pragma once

#include "viewer/replay/event.h"

/* As in "socket 10.0.0.7:5432" or "lock from refresh in Thread-1: Lock made at app.py:6". `holder`
 * and `holder_thread` may be NULL. The text is not yet escaped, and the caller frees it. */
char *pt_wait_label(unsigned cause, const char *target, const struct pt_function *holder,
                    const char *holder_thread);

/* Whether an output that shows waits one by one should show this one. A wait for the GIL has a
 * slice already, and short waits of no known cause come all the time on a busy machine. */
bool pt_wait_is_notable(const struct pt_wait *wait);
