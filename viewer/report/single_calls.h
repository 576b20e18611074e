/* The report of `pytrace calls`. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/replay/replay.h"

struct pt_single_calls_rules {
    const char *patterns;        /* the functions whose calls are listed */
    uint64_t top;                /* UINT64_MAX for all */
    bool is_top_chosen;          /* by the user, who then need not be told of it */
    const char *trace_arguments; /* with which another command reads the same trace */
};

void pt_single_calls_report(FILE *out, const struct pt_input *input, enum pt_report_format format,
                            struct pt_single_calls_rules rules);
