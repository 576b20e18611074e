#include "viewer/analysis/evidence.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

#define NOTABLE_GIL_NS 10000000

struct pt_evidence pt_evidence_begin(const struct pt_input *input)
{
    const struct pt_functions *functions = &input->trace->functions;
    struct pt_evidence evidence = {
        .input = input,
        .waits_sink = pt_waits_sink_new(input, PT_BY_RUN),
        .loop_blocks = pt_loop_blocks_new(functions),
        .imports = pt_import_time_new(functions),
        .functions = pt_alloc(functions->count, sizeof *evidence.functions),
    };
    struct pt_sink *observers[] = {evidence.waits_sink, evidence.loop_blocks, evidence.imports};
    evidence.observer = pt_observers_join(observers, PT_COUNT_OF(observers));
    return evidence;
}

/* A greenlet's calls are suspended without counting as resumed, and a generator's have no elapsed
 * time. */
static bool was_suspended(const struct pt_profile_row *row)
{
    return row->function->kind == PT_KIND_PYTHON && row->has_elapsed &&
           (row->resumes || row->elapsed_ns > row->total_ns);
}

void pt_evidence_add(struct pt_evidence *evidence, const struct pt_profile *group)
{
    for (size_t i = 0; i < group->row_count; i++) {
        const struct pt_profile_row *row = &group->rows[i];
        struct pt_function_evidence *function =
            &evidence->functions[row->function - evidence->input->trace->functions.items];
        function->self_ns += row->self_ns;
        function->cpu_ns += row->cpu_ns;
        function->gaps += row->calls + row->resumes + row->subcalls;
        evidence->self_ns += row->self_ns;
        evidence->cpu_ns += row->cpu_ns;
        evidence->idle_ns += row->idle_ns;
        evidence->has_awaits |= row->function->group == PT_GROUP_APP && was_suspended(row);
    }
    for (size_t i = 0; i < group->thread_count; i++)
        evidence->gil_threads += group->threads[i].gil_ns >= NOTABLE_GIL_NS;
}

static void set_aside_waits(struct pt_evidence *evidence)
{
    struct pt_waits *waits = &evidence->waits;
    size_t kept = 0;
    for (size_t i = 0; i < waits->row_count; i++) {
        struct pt_wait_row row = waits->rows[i];
        if (!row.is_idle && pt_is_wait_for_core(row.cause, row.target)) {
            evidence->core_wait_ns += row.total_ns;
        } else if (!row.is_idle && pt_is_unmeasured(row.cause, row.target)) {
            evidence->unmeasured_ns += row.total_ns;
            evidence->unmeasured_function = evidence->unmeasured_function ?: row.function;
        } else {
            waits->rows[kept++] = row;
            continue;
        }
        waits->held_up_count--;
        waits->held_up_ns -= row.total_ns;
        free(row.target);
    }
    waits->row_count = kept;
}

/* Returns how many rows there were. */
static size_t join_waits_for_gil(struct pt_waits *waits)
{
    struct pt_wait_row *rows = waits->rows, *joined = NULL;
    size_t kept = 0, count = 0;
    for (size_t i = 0; i < waits->row_count; i++) {
        struct pt_wait_row row = rows[i];
        bool is_for_gil = row.cause == PT_WAIT_GIL && !row.is_idle;
        count += is_for_gil;
        if (!is_for_gil || !joined) {
            joined = is_for_gil ? &rows[kept] : joined;
            rows[kept++] = row;
            continue;
        }
        joined->count += row.count;
        joined->unfinished += row.unfinished;
        joined->total_ns += row.total_ns;
        joined->max_ns = MAX(joined->max_ns, row.max_ns);
        free(row.target);
    }
    waits->held_up_count -= waits->row_count - kept;
    waits->row_count = kept;
    for (; joined && joined > rows && pt_wait_rows_compare(joined, joined - 1) < 0; joined--) {
        struct pt_wait_row shorter = joined[-1];
        joined[-1] = *joined;
        *joined = shorter;
    }
    return count;
}

void pt_evidence_finish(struct pt_evidence *evidence)
{
    evidence->waits = pt_waits_sink_finish(evidence->waits_sink, PT_WAIT_TARGETS_IN_TEXT);
    set_aside_waits(evidence);
    evidence->gil_functions = join_waits_for_gil(&evidence->waits);
    free(evidence->observer);
    evidence->waits_sink = evidence->observer = NULL;
}

void pt_evidence_release(struct pt_evidence *evidence)
{
    if (!evidence->input)
        return;
    pt_loop_blocks_free(evidence->loop_blocks);
    pt_import_time_free(evidence->imports);
    pt_waits_release(&evidence->waits);
    free(evidence->functions);
}
