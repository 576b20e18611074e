#include "viewer/export/hpc.h"

#include "viewer/base/memory.h"
#include "viewer/export/export.h"
#include "viewer/output/text.h"

#include <inttypes.h>

struct pt_nodes pt_nodes_begin(const struct pt_input *input, bool dense)
{
    struct pt_nodes nodes = {.is_dense = dense};
    int64_t last_rank = -1;
    for (size_t p = 0; p < input->trace->process_count; p++) {
        const struct pt_process *process = &input->trace->processes[p];
        for (size_t t = 0; t < process->thread_count && process->identity->rank > last_rank; t++)
            if (pt_replay_has_thread(input, &process->threads[t])) {
                last_rank = process->identity->rank;
                nodes.next_unranked = dense ? nodes.next_unranked + 1 : (uint64_t)last_rank + 1;
            }
    }
    return nodes;
}

void pt_nodes_place(struct pt_nodes *nodes, const struct pt_thread *thread)
{
    const struct pt_process *earlier = nodes->process;
    int64_t rank = thread->process->identity->rank;
    nodes->process = thread->process;
    nodes->thread++;
    if (earlier == thread->process || (earlier && rank >= 0 && rank == earlier->identity->rank))
        return;
    nodes->thread = 0;
    if (rank < 0)
        nodes->node = nodes->next_unranked++;
    else
        nodes->node = nodes->is_dense ? nodes->next_ranked++ : (uint64_t)rank;
    nodes->renumbered |= rank >= 0 && nodes->node != (uint64_t)rank;
}

bool pt_nodes_found_any(const struct pt_nodes *nodes)
{
    if (!nodes->process)
        pt_say("nothing was written, since this format needs at least one thread");
    return nodes->process;
}

char *pt_timer_name(const struct pt_function *function, const char *column)
{
    const char *muted = pt_export_muted_suffix(function);
    const char *place = *function->file ? function->file : function->module;
    char *raw = *place ? pt_format("%s%s [{%s} {%" PRIu32 "%s}]", function->name, muted, place,
                                   function->line, column)
                       : pt_format("%s%s", function->name, muted);
    char *name = pt_escape(raw, PT_ESCAPE_TERMINAL);
    free(raw);
    for (char *quote = name; (quote = strchr(quote, '"'));)
        *quote = '\'';
    /* This arrow would make the timer a call path. */
    for (char *arrow = name; (arrow = strstr(arrow, "=>"));)
        *arrow = '-';
    return name;
}

struct pt_profile_row pt_application_row(const struct pt_thread_times *times)
{
    uint64_t span_ns = times->end_ns - times->start_ns;
    return (struct pt_profile_row){.calls = 1,
                                   .subcalls = times->calls,
                                   .total_ns = span_ns,
                                   .self_ns = span_ns - times->total_ns};
}
