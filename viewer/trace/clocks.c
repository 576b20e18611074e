#include "viewer/trace/clocks.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

/* One moment by both clocks. */
struct anchor {
    uint64_t monotonic_ns, unix_ns;
};

static struct anchor first_anchor(const struct pt_process *process)
{
    const struct pt_identity *identity = process->identity;
    struct anchor first = {identity->start_ns, identity->start_unix_ns};
    if (identity->guessed)
        first.monotonic_ns = UINT64_MAX;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct pt_chunk_ref *chunk = process->threads[i].recorded->chunks;
        if (chunk->start_ns < first.monotonic_ns)
            first = (struct anchor){chunk->start_ns, chunk->start_unix_ns};
    }
    return first;
}

/* Leaves in each process's shift what turns its times into Unix time. Returns the earliest. */
static uint64_t shift_to_unix_time(struct pt_trace *trace)
{
    struct pt_keys clocks = {0};
    struct anchor *anchors = pt_alloc(trace->process_count, sizeof *anchors);
    uint32_t *clock_of = pt_alloc(trace->process_count, sizeof *clock_of);
    for (size_t i = 0; i < trace->process_count; i++) {
        const struct pt_process *process = &trace->processes[i];
        struct anchor first = first_anchor(process);
        char *name = pt_format("%s %s", process->identity->run, process->identity->host);
        size_t known = clocks.count;
        clock_of[i] = pt_keys_add(&clocks, name, strlen(name));
        if (clock_of[i] == known || first.monotonic_ns < anchors[clock_of[i]].monotonic_ns)
            anchors[clock_of[i]] = first;
        free(name);
    }
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < trace->process_count; i++) {
        struct anchor anchor = anchors[clock_of[i]];
        trace->processes[i].shift_ns = anchor.unix_ns - anchor.monotonic_ns;
        if (anchor.monotonic_ns != UINT64_MAX)
            earliest = MIN(earliest, anchor.unix_ns);
    }
    free(clock_of);
    free(anchors);
    pt_keys_release(&clocks);
    return earliest == UINT64_MAX ? 0 : earliest;
}

static uint64_t believable(uint64_t time_ns)
{
    return time_ns <= PT_TIME_MAX ? time_ns : 0;
}

void pt_clocks_align(struct pt_trace *trace)
{
    trace->start_unix_ns = shift_to_unix_time(trace);
    for (size_t i = 0; i < trace->process_count; i++) {
        struct pt_process *process = &trace->processes[i];
        uint64_t start_ns = first_anchor(process).monotonic_ns;
        process->shift_ns -= trace->start_unix_ns;
        if (start_ns == UINT64_MAX)
            continue;
        process->start_ns = believable(start_ns + process->shift_ns);
        process->end_ns =
            MAX(process->start_ns, believable(process->facts->end_ns + process->shift_ns));
        trace->duration_ns = MAX(trace->duration_ns, process->end_ns);
    }
}
