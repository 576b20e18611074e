/* The report of `pytrace waits`: which functions were held up, and by what. */
#pragma once

#include "viewer/analysis/waits.h"
#include "viewer/output/table.h"

enum pt_wait_order {
    PT_WAITS_BY_TOTAL,
    PT_WAITS_BY_MAX,
    PT_WAITS_BY_COUNT,
};

struct pt_waits_rules {
    enum pt_grouping grouping;
    enum pt_wait_order order;
    uint64_t top, target_limit;
    bool lists_idle;
};

void pt_waits_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                     struct pt_waits_rules rules);

/* What the row waited for, as in "socket 10.0.0.7:5432" or "lock from refresh in Thread-1". The
 * text is escaped and shortened for a table, and the caller frees it. */
char *pt_wait_row_describe(const struct pt_wait_row *row);
