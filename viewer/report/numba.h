/* The report of `numba`: each compilation, with its slowest passes. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/replay/replay.h"

/* Replays the input, and shows up to `passes` passes of each compilation. */
void pt_numba_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                     uint64_t passes);
