/* The table that `diff` prints, and which of its rows trip the gate. */
#pragma once

#include "viewer/analysis/comparison.h"
#include "viewer/output/table.h"

/* Both limits are ratios, where 0.1 is 10%. */
struct pt_gate {
    double limit; /* of growth; infinite for no gate */
    double noise; /* a function's growth counts only from this share of the whole earlier run */
    enum pt_measure measure;
};

struct pt_diff {
    const struct pt_trace *traces[PT_AFTER + 1];
    struct pt_comparison comparison;
    size_t shown;            /* the first rows */
    enum pt_measure measure; /* of time, for the text table */
    struct pt_gate gate;
    bool is_corrected; /* the comparison has corrected figures in place of the measured ones */
};

/* `row` may be the comparison's whole. A function that is new, or muted, never trips the gate
 * itself, though its callers may. */
bool pt_diff_trips(const struct pt_diff *diff, const struct pt_compared *row);
bool pt_diff_fails(const struct pt_diff *diff);

void pt_diff_print(FILE *out, const struct pt_diff *diff, enum pt_report_format format);
