#include "viewer/analysis/heap_log.h"

#include "viewer/base/memory.h"
#include "viewer/trace/clocks.h"
#include "viewer/trace/drift.h"

struct strand {
    const struct pt_thread *thread;
    uint64_t time_ns; /* of its next change, else of its next chunk */
    size_t next_chunk;
    struct pt_heap_change *changes;
    size_t next, count;
};

struct pt_heap_log {
    const struct pt_input *input;
    struct pt_decoder *decoder;
    struct strand *strands; /* a binary heap, the earliest first */
    size_t count;
    uint32_t bent_times[PT_CHUNK_WORDS_MAX];
};

static void sift_down(struct pt_heap_log *log, size_t at)
{
    struct strand *strands = log->strands;
    for (size_t child; (child = 2 * at + 1) < log->count; at = child) {
        child += child + 1 < log->count && strands[child + 1].time_ns < strands[child].time_ns;
        if (strands[at].time_ns <= strands[child].time_ns)
            return;
        struct strand later = strands[at];
        strands[at] = strands[child];
        strands[child] = later;
    }
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it misses that an ended strand is overwritten. */
static void take_changes(struct strand *strand, const struct pt_chunk *chunk)
{
    struct pt_event_reader reader = {&strand->thread->process->symbols, chunk->payload};
    for (size_t i = 0; i < chunk->head.event_count; i++) {
        if (pt_tag_op(chunk->tags[i]) != PT_OP_EXTENDED)
            continue;
        uint64_t time_ns = strand->time_ns + (uint64_t)chunk->times[i] * chunk->head.unit_ns;
        struct pt_event event;
        if (pt_event_read(&reader, chunk->tags[i], time_ns, &event) &&
            (event.type == PT_EVENT_ALLOCATE || event.type == PT_EVENT_FREE) && event.block.address)
            PT_APPEND(strand->changes, strand->count) = (struct pt_heap_change){
                .time_ns = time_ns,
                .address = event.block.address,
                .size = event.block.size,
                .thread = (uint32_t)(strand->thread - strand->thread->process->threads),
                .allocates = event.type == PT_EVENT_ALLOCATE,
                .by_realloc = event.block.allocator == PT_ALLOCATOR_REALLOC,
            };
    }
}

static void load_chunk(struct pt_heap_log *log, struct strand *strand)
{
    const struct pt_thread *thread = strand->thread;
    const struct pt_selection *selection = &log->input->selection;
    const struct pt_chunk_ref *ref = &thread->recorded->chunks[strand->next_chunk++];
    struct pt_chunk chunk;
    enum pt_read_status status = pt_decoder_load(log->decoder, thread->process->image, ref, &chunk);
    strand->next = strand->count = 0;
    if (status == PT_READ_NO_MEMORY)
        pt_allocated(NULL);
    if (status == PT_READ_OK && strand->time_ns <= PT_TIME_MAX) {
        pt_drift_bend(thread->process->drift, &chunk, log->bent_times);
        take_changes(strand, &chunk);
    } else if (selection->from.base || selection->threads) { /* else the replay meets it too */
        pt_trace_damaged(log->input->trace, thread->process->facts->path,
                         "a chunk can't be read, so allocations or frees may be missing");
    }
}

/* False if the strand has ended. */
static bool find_time(struct strand *strand)
{
    const struct pt_thread *thread = strand->thread;
    if (strand->next < strand->count)
        strand->time_ns = strand->changes[strand->next].time_ns;
    else if (strand->next_chunk < thread->recorded->chunk_count)
        strand->time_ns = pt_clocks_convert(thread->process,
                                            thread->recorded->chunks[strand->next_chunk].start_ns);
    else
        return false;
    return true;
}

struct pt_heap_log *pt_heap_log_open(const struct pt_input *input, const struct pt_process *process)
{
    struct pt_heap_log *log = pt_alloc(1, sizeof *log);
    log->input = input;
    log->decoder = pt_allocated(pt_decoder_new());
    for (size_t i = 0; i < process->thread_count; i++) {
        struct strand strand = {&process->threads[i]};
        if (find_time(&strand))
            PT_APPEND(log->strands, log->count) = strand;
    }
    for (size_t i = log->count / 2; i--;)
        sift_down(log, i);
    return log;
}

bool pt_heap_log_next(struct pt_heap_log *log, struct pt_heap_change *change)
{
    bool found = false;
    while (log->count && !found) {
        struct strand *first = log->strands;
        found = first->next < first->count;
        if (found)
            *change = first->changes[first->next++];
        else
            load_chunk(log, first);
        if (!find_time(first)) {
            free(first->changes);
            *first = log->strands[--log->count];
        }
        sift_down(log, 0);
    }
    return found;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

void pt_heap_log_close(struct pt_heap_log *log)
{
    for (size_t i = 0; i < log->count; i++)
        free(log->strands[i].changes);
    free(log->strands);
    pt_decoder_free(log->decoder);
    free(log);
}
