/* Records the calls to libc that blocked, in the interpreter and in every other library. */
#pragma once

#include "agent/os/libraries.h"

void pt_blocking_calls_start(void);

/* The wrappers stay and only forward, since a thread may be inside one. */
void pt_blocking_calls_stop(void);

void pt_blocking_calls_wrap(const struct pt_library *library);

/* Call it now and then on each thread that is recording, outside signal handlers. */
void pt_blocking_calls_tick(void);
