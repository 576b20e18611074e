/* The call graph, counted as cProfile counts it: each node's figures, and those of each edge. */
#pragma once

#include "viewer/analysis/pairs.h"
#include "viewer/replay/replay.h"

struct pt_graph_figures {
    uint64_t calls;           /* with resumptions */
    uint64_t primitive_calls; /* those made while no other was open */
    uint64_t self_ns;
    uint64_t total_ns; /* of the outermost calls */
    uint32_t open;
};

struct pt_graph {
    struct pt_graph_figures *nodes;
    struct pt_pairs ends; /* of each edge: the callee, then the caller */
    struct pt_graph_figures *edges;
};

/* Replays the input. `node_of` gives each function's node, below `node_count`; several functions
 * may share one. The callers of a thread's outermost frames are PT_NO_FUNCTION's node. */
struct pt_graph pt_graph_build(struct pt_input *input, const uint32_t *node_of, size_t node_count);
void pt_graph_release(struct pt_graph *graph);
