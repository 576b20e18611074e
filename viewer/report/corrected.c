#include "viewer/report/corrected.h"

#include "viewer/replay/cost_model.h"

struct pt_cell pt_corrected_cell(const struct pt_trace *trace, uint64_t measured_ns,
                                 uint64_t cost_ns)
{
    return (struct pt_cell){.number = measured_ns - cost_ns, .absent = !pt_cost_is_known(trace)};
}

void pt_corrected_print_json(struct pt_json *json, const char *key, const struct pt_trace *trace,
                             uint64_t measured_ns, uint64_t cost_ns)
{
    if (pt_cost_is_known(trace))
        pt_json_count(json, key, measured_ns - cost_ns);
    else
        pt_json_raw(json, key, "null");
}

void pt_corrected_explain(FILE *out, bool is_corrected)
{
    if (is_corrected)
        fputs("Times leave out the estimated cost of tracing; --raw shows them as measured.\n",
              out);
}
