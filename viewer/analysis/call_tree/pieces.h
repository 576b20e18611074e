/* Adds one call to a tree: its frames, waits and suspensions, and the work that it handed on. */
#pragma once

#include "viewer/analysis/call_tree/nodes.h"

/* Replays the input, which must have a scope. Times are as measured. */
void pt_pieces_add(struct pt_input *input, struct pt_call_nodes *nodes, enum pt_side side);
