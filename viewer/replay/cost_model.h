/* Estimates what recording an event cost the program, chunk by chunk.
 *
 * The agent times a fixed piece of work whenever it starts a buffer (agent/os/speed_probe.h). An
 * event's cost is that time, multiplied by a factor for the kind of event, the hook and the version
 * of Python. An estimate depends only on its chunk and its process, so neither the selection nor
 * the order of the replay can change it. */
#pragma once

#include "format/trace/chunk.h"
#include "viewer/trace/trace.h"

/* Costs are in fractions of a nanosecond until a whole gap's cost is known. */
#define PT_COST_FRACTION_BITS 4

struct pt_event_costs {
    uint32_t call; /* an entry, or any exit */
    uint32_t resume, line;
    uint32_t block; /* an allocation or a free */
    /* The most that an event costs in addition after a long gap, in which the program has pushed
     * the tracer out of the processor's caches and branch predictors. */
    uint32_t cold;
};

struct pt_cost_factors;

/* What is known of one process. */
struct pt_cost_model {
    const struct pt_cost_factors *factors, *factors_after_change;
    uint64_t hook_changed_ns; /* by the process's own clock; UINT64_MAX if it kept its hook */
    double probe_ns;          /* at its start; 0 in a trace of format 1.0 */
    double event_cost_ns;     /* what such a trace has instead */
    bool records_c_calls;
};

/* Whether the trace allows an estimate. If it does not, every cost is 0. */
static inline bool pt_cost_is_known(const struct pt_trace *trace)
{
    return trace->event_cost_ns > 0;
}

struct pt_cost_model pt_cost_model_of(const struct pt_trace *trace,
                                      const struct pt_process *process);

/* The costs of a chunk's events, before or after its process changed hooks. The chunk must be as it
 * was recorded. */
struct pt_event_costs pt_cost_model_estimate(const struct pt_cost_model *model,
                                             const struct pt_chunk *chunk, bool after_change);
