#include "viewer/replay/cost_model.h"

#include "format/trace/event.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* No machine is this slow, so a longer probe was interrupted. */
#define PROBE_MAX_NS 500.0
/* The same holds for a probe that is this much slower than the one at the process's start. */
#define PROBE_GROWTH_MAX 4

/* For traces without probes: how many gaps of a chunk are looked at, how many of those count as its
 * shortest, and how much of such a gap is the tracer's at most. */
#define SAMPLED_GAPS 256
#define SHORTEST_GAPS 32
#define TRACERS_SHARE_OF_SHORTEST 0.6

/* Their start-up measurement left out the buffer's page faults and cache misses. */
#define REAL_OVER_START_UP_COST 1.3

enum hook {
    FRAME,
    INTERPRETER, /* sys.monitoring from 3.12, and the profile function before */
};

/* Multiples of the probe's time. `tests/bench/run.sh --parts calibration` shows how well they fit,
 * and docs/performance.md describes the method. */
struct pt_cost_factors {
    enum hook hook;
    unsigned from_minor; /* of Python 3; the row holds until the hook's next row */
    double call, resume, line, cold;
    double call_with_c; /* in place of `call` and `resume` when C calls are recorded too */
};

#define BLOCK_FACTOR 1.0

static const struct pt_cost_factors all_factors[] = {
    /* hook, version, call, resume, line, cold, call_with_c */
    {FRAME, 0, 0.35, 0.35, 2.5, 0.25, 0.8},    {FRAME, 11, 0.55, 0.05, 2.2, 0.45, 3.5},
    {FRAME, 12, 0.77, 0.35, 1.5, 0.55, 1.4},   {FRAME, 14, 0.9, 0.4, 1.5, 0.7, 1.4},
    {INTERPRETER, 0, 4.0, 4.0, 2.5, 3.0, 4.0}, {INTERPRETER, 12, 0.95, 1.0, 1.5, 0.9, 1.4},
};

static const struct pt_cost_factors *find_factors(enum hook hook, unsigned minor)
{
    const struct pt_cost_factors *found = NULL;
    for (size_t i = 0; i < PT_COUNT_OF(all_factors); i++)
        if (all_factors[i].hook == hook && all_factors[i].from_minor <= minor)
            found = &all_factors[i];
    return found;
}

struct pt_cost_model pt_cost_model_of(const struct pt_trace *trace,
                                      const struct pt_process *process)
{
    const char *version = strchr(process->identity->python, '.');
    unsigned minor = version ? (unsigned)strtoul(version + 1, NULL, 10) : 0;
    bool began_with_frame_hook = process->hook ? !strcmp(process->hook, "frame") : minor < 12;
    return (struct pt_cost_model){
        .factors = find_factors(began_with_frame_hook ? FRAME : INTERPRETER, minor),
        .factors_after_change = find_factors(INTERPRETER, minor),
        .hook_changed_ns = process->hook_changed_own_ns ?: UINT64_MAX,
        .probe_ns = pt_cost_is_known(trace) ? process->probe_ns : 0,
        /* In format 1.0 a forked process has no estimate of its own. */
        .event_cost_ns = process->event_cost_ns ?: trace->event_cost_ns,
        .records_c_calls = process->records_c_calls,
    };
}

/* The probe is in the pause that begins every chunk but a thread's first. Only a stack event can
 * come before that pause. */
static double probe_of(const struct pt_cost_model *model, const struct pt_chunk *chunk)
{
    const uint64_t *payload = chunk->payload;
    for (size_t i = 0; i < MIN(chunk->head.event_count, 2); i++) {
        uint32_t tag = chunk->tags[i];
        if (pt_tag_op(tag) != PT_OP_EXTENDED)
            break;
        if (pt_tag_type(tag) == PT_EVENT_TRACER_PAUSE && pt_tag_payload_words(tag) > 1 &&
            payload[1])
            return MIN((double)payload[1] / 1000, PROBE_GROWTH_MAX * model->probe_ns);
        payload += pt_tag_payload_words(tag);
    }
    return model->probe_ns;
}

/* The mean of the chunk's shortest gaps between calls or lines, which is finer than the unit of
 * time. It is infinite if the chunk has too few short ones. */
static double shortest_gaps_ns(const struct pt_chunk *chunk)
{
    size_t count = chunk->head.event_count, by_units[UINT8_MAX + 1] = {0};
    if (count <= SAMPLED_GAPS)
        return INFINITY;
    /* With an odd stride, the samples can't all be entries or all be exits. */
    size_t stride = ((count - 1) / SAMPLED_GAPS - 1) | 1;
    for (size_t sample = 0, i = 1; sample < SAMPLED_GAPS; sample++, i += stride)
        if (pt_tag_op(chunk->tags[i - 1]) != PT_OP_EXTENDED &&
            pt_tag_op(chunk->tags[i]) != PT_OP_EXTENDED)
            by_units[MIN(chunk->times[i] - chunk->times[i - 1], UINT8_MAX)]++;
    size_t wanted = SHORTEST_GAPS, sum = 0;
    for (size_t units = 0; units < UINT8_MAX && wanted; units++) {
        size_t taken = MIN(by_units[units], wanted);
        sum += taken * units;
        wanted -= taken;
    }
    return wanted ? INFINITY : (double)sum * chunk->head.unit_ns / SHORTEST_GAPS;
}

/* Format 1.0 has one measurement, from start-up, which may be twice the cost later in the run. A
 * chunk's shortest gaps give that away. */
static double probe_implied(const struct pt_cost_model *model, const struct pt_chunk *chunk)
{
    double cost_ns = MIN(REAL_OVER_START_UP_COST * model->event_cost_ns,
                         TRACERS_SHARE_OF_SHORTEST * shortest_gaps_ns(chunk));
    /* What was measured is a loop of empty calls, whose short gaps get a third of the cost for
     * cold. */
    return cost_ns / (model->factors->call + model->factors->cold / 3);
}

struct pt_event_costs pt_cost_model_estimate(const struct pt_cost_model *model,
                                             const struct pt_chunk *chunk, bool after_change)
{
    const struct pt_cost_factors *factors =
        after_change ? model->factors_after_change : model->factors;
    double probe_ns = model->probe_ns ? probe_of(model, chunk) : probe_implied(model, chunk);
    double unit = MIN(probe_ns, PROBE_MAX_NS) * (1 << PT_COST_FRACTION_BITS);
    return (struct pt_event_costs){
        .call = (uint32_t)(unit * (model->records_c_calls ? factors->call_with_c : factors->call)),
        .resume =
            (uint32_t)(unit * (model->records_c_calls ? factors->call_with_c : factors->resume)),
        .line = (uint32_t)(unit * factors->line),
        .block = (uint32_t)(unit * BLOCK_FACTOR),
        .cold = (uint32_t)(unit * factors->cold),
    };
}
