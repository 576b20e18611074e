#include "viewer/analysis/evidence.h"

#include "viewer/base/memory.h"

#define NOTABLE_GIL_NS 10000000

struct pt_evidence pt_evidence_begin(const struct pt_input *input)
{
    const struct pt_functions *functions = &input->trace->functions;
    struct pt_evidence evidence = {
        .input = input,
        .waits_sink = pt_waits_sink_new(functions, PT_BY_RUN),
        .loop_blocks = pt_loop_blocks_new(functions),
        .imports = pt_import_time_new(functions),
        .functions = pt_alloc(functions->count, sizeof *evidence.functions),
    };
    struct pt_sink *observers[] = {evidence.waits_sink, evidence.loop_blocks, evidence.imports};
    evidence.observer = pt_observers_join(observers, PT_COUNT_OF(observers));
    return evidence;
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
    }
    for (size_t i = 0; i < group->thread_count; i++)
        evidence->gil_threads += group->threads[i].gil_ns >= NOTABLE_GIL_NS;
}

/* Returns their time. */
static uint64_t remove_waits_for_core(struct pt_waits *waits)
{
    uint64_t core_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < waits->row_count; i++) {
        struct pt_wait_row row = waits->rows[i];
        if (row.is_idle || !pt_is_wait_for_core(row.cause, row.target)) {
            waits->rows[kept++] = row;
            continue;
        }
        core_ns += row.total_ns;
        free(row.target);
    }
    waits->held_up_count -= waits->row_count - kept;
    waits->held_up_ns -= core_ns;
    waits->row_count = kept;
    return core_ns;
}

void pt_evidence_finish(struct pt_evidence *evidence)
{
    evidence->waits = pt_waits_sink_finish(evidence->waits_sink, PT_WAIT_TARGETS_IN_TEXT);
    evidence->core_wait_ns = remove_waits_for_core(&evidence->waits);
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
