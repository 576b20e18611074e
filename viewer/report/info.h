/* The report of `info`: a trace's processes, threads, size and losses. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/trace/trace.h"

/* It decodes no events. */
void pt_info_report(FILE *out, const struct pt_trace *trace, enum pt_report_format format);
