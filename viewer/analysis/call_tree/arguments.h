/* Fetches the recorded arguments for the nodes that are shown. */
#pragma once

#include "viewer/analysis/call_tree/nodes.h"

/* Gives each of these nodes the arguments of its slowest call. It reads their threads again, from
 * the first of those calls to the end of the input's scope. */
void pt_node_arguments_find(const struct pt_input *input, struct pt_call_nodes *nodes,
                            const uint32_t *shown, size_t count);
