/* What part a function plays in deciding whether a wait is idle. All that idle.c knows about
 * particular libraries is in the table behind this header. */
#pragma once

#include "format/trace/event.h"
#include "viewer/trace/functions.h"

#define PT_IDLE_IF(cause) (1u << PT_WAIT_##cause)

enum pt_idle_kind {
    PT_ROLE_APPLICATION,
    PT_ROLE_LIBRARY,        /* any function of a library that has no other role */
    PT_ROLE_PART_OF_CALLER, /* it changes nothing: a C call, a span, or a read from a socket */
    PT_ROLE_STARTS_THREAD,
    PT_ROLE_STARTS_PROCESS,
    /* A loop that waits for work and then calls it. Its own waits for `causes` are idle, and so
     * are those of the three roles below when it calls them. All else that it calls is work. */
    PT_ROLE_SERVES,
    /* A way to wait for `causes`, which is idle or not depending on who calls it. */
    PT_ROLE_WAITS,
    PT_ROLE_TAKES_ITEM, /* the same, for a queue's next item */
    PT_ROLE_JOINS,      /* the same, for other threads or processes to finish their work */
};

struct pt_idle_role {
    enum pt_idle_kind kind;
    uint8_t causes;    /* a set of PT_IDLE_IF */
    const char *file;  /* a glob for the last components of the path */
    const char *names; /* a list of globs for names without their classes, which 3.10 lacks */
};

/* Never NULL. It searches the table, so keep the result. The flag says that the trace has
 * Dask's workers in it. */
const struct pt_idle_role *pt_idle_role_of(const struct pt_function *function,
                                           bool has_dask_workers);
