/* The report of `tree`: the call tree, or the callers of some functions. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/replay/replay.h"

struct pt_tree_rules {
    char *callers;    /* patterns for the functions whose callers to show; NULL for the call tree */
    double threshold; /* a branch with less than this share of the time is hidden */
};

/* Replays the input. */
void pt_tree_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                    struct pt_tree_rules rules);
