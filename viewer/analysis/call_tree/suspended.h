/* Collects a call's suspensions, and splits each into awaiting its result and being ready. */
#pragma once

#include "viewer/analysis/call_tree/nodes.h"
#include "viewer/analysis/call_tree/suspension.h"

#define PT_SUSPENSIONS_MAX 262144 /* only so many of the longest are split */

/* Set `nodes` and `side`, and zero the rest. */
struct pt_suspended {
    struct pt_call_nodes *nodes;
    enum pt_side side;
    struct pt_suspension *items;
    size_t count;
};

/* It sets `ready_ns` itself. */
void pt_suspended_add(struct pt_suspended *suspended, struct pt_suspension suspension);

/* Adds the suspensions to the nodes, and frees them. The input has their call's scope. */
void pt_suspended_finish(struct pt_suspended *suspended, const struct pt_input *input);
