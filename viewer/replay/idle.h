/* Decides which waits are idle: those in which a worker, a server or an event loop had nothing to
 * do. The decision needs the whole stack, so it comes before any filter. docs/idle.md states the
 * rules for users, and idle_roles.h has what is known about each library. */
#pragma once

#include "viewer/replay/stack_cache.h"

/* Set `functions`, and zero the rest. */
struct pt_idle {
    const struct pt_functions *functions;
    const struct pt_idle_role **roles; /* by function; NULL until it is first needed */
    struct pt_stack_cache stack;
    bool has_uvloop; /* the program imported it */
    bool has_dask_workers;
};

void pt_idle_begin_thread(struct pt_idle *idle);

/* Whether a wait for `cause` in the innermost frame, `top`, is idle. It looks only at the frames
 * that were entered since the last wait, so deep stacks cost no more than shallow ones. */
bool pt_idle_judge(struct pt_idle *idle, const struct pt_frame *top, enum pt_wait_cause cause);

void pt_idle_release(struct pt_idle *idle);
