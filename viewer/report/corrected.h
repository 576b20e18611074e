/* How reports present times that have the cost of tracing taken out. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/trace/trace.h"

/* A measured time less its cost; absent if the trace gives no estimate. */
struct pt_cell pt_corrected_cell(const struct pt_trace *trace, uint64_t measured_ns,
                                 uint64_t cost_ns);

/* The same as a member of a JSON object. */
void pt_corrected_print_json(struct pt_json *json, const char *key, const struct pt_trace *trace,
                             uint64_t measured_ns, uint64_t cost_ns);

/* Prints the line of a text report that says that its times are corrected, if they are. */
void pt_corrected_explain(FILE *out, bool is_corrected);
