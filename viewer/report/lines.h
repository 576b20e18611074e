/* The report of `lines`: each line's hits and time, beside its source. */
#pragma once

#include "viewer/analysis/groups.h"
#include "viewer/output/table.h"

/* Replays the input. */
void pt_lines_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                     enum pt_grouping grouping);
