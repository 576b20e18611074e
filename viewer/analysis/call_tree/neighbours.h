/* Names what an event loop ran while a call was ready. */
#pragma once

#include "viewer/analysis/call_tree/nodes.h"
#include "viewer/analysis/call_tree/suspension.h"

/* Adds the ready time of these suspensions, which are of one thread, as PT_NODE_READY. Below that
 * go the application's functions that ran meanwhile, and their waits. Where none was running, the
 * outermost function that is not the loop's own stands in. */
void pt_neighbours_add(const struct pt_input *input, struct pt_call_nodes *nodes, enum pt_side side,
                       const struct pt_suspension *suspensions, size_t count);
