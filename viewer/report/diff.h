/* The report of `diff`: two runs side by side, and the verdict of the gate. */
#pragma once

#include "viewer/report/diff_table.h"

struct pt_diff_rules {
    enum pt_measure sort;
    uint64_t top; /* UINT64_MAX for all */
    struct pt_gate gate;
    bool shows_corrected; /* in the text table. The gate looks at measured times in any format. */
};

/* Replays both inputs. The gate's verdict goes to stderr, and gives the result. */
enum pt_exit pt_diff_report(FILE *out, struct pt_input *before, struct pt_input *after,
                            enum pt_report_format format, struct pt_diff_rules rules);
