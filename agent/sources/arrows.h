/* Arrows from the call that starts a thread or a process to its first slice. */
#pragma once

#include "agent/sources/sources.h"

/* A watch for a method that starts a child with exec, and leaves its pid in `self.pid`. Such a
 * child can be known by nothing else. */
void pt_arrow_to_spawned(const struct pt_call *call);
