/* The call tree as it is shown: pruned, with the heaviest branch first, either way up. */
#pragma once

#include "viewer/analysis/stacks.h"

#define PT_NO_PARENT SIZE_MAX

struct pt_tree_node {
    uint32_t function;
    uint32_t depth; /* from 0 */
    size_t parent;
    struct pt_stack_figures figures;
};

struct pt_tree {
    struct pt_tree_node *nodes; /* each before its children */
    size_t count;
    uint64_t total_ns;      /* of the roots, pruned or not */
    uint64_t total_cost_ns; /* likewise */
    uint64_t pruned;        /* branches */
    char *note;             /* see pt_stacks.note */
};

/* Replays the input, and keeps the nodes with at least `threshold` of the time.
 *
 * With `focus`, a flag for each function, those functions are the roots and a node's children are
 * its callers. A node's figures are then the root's, over the calls that came through it. */
struct pt_tree pt_tree_build(struct pt_input *input, const bool *focus, double threshold);
void pt_tree_release(struct pt_tree *tree);
