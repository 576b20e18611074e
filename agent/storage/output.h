/* What one process image writes: its trace file and its live buffers.
 * Any thread may call these, except where it says otherwise. They may change errno. */
#pragma once

#include "agent/storage/budget.h"
#include "agent/storage/encoders.h"
#include "agent/storage/live_file.h"
#include "agent/storage/notes.h"
#include "agent/storage/opening.h"
#include "agent/storage/parts.h"
#include "format/trace/entry.h"

struct pt_output {
    pthread_mutex_t lock; /* taken after an encoder, never before one */
    struct pt_guarded_file trace;
    struct pt_parts parts;
    struct pt_live_file live;
    struct pt_budget budget;
    struct pt_encoders encoders;
    struct pt_notes notes;
    bool closed;
    bool closing; /* the last records are being written, so a stop would lose nothing */
};

enum pt_write_result {
    PT_WRITTEN,
    PT_OVER_LIMIT,
    PT_WRITE_FAILED,
};

/* `output` is zeroed, or was released. A failure has been reported, by this process or an earlier
 * one of the run. */
bool pt_output_open(struct pt_output *output, const struct pt_config *config,
                    const struct pt_birth *birth);

/* False if the entry could not be kept, and then recording has stopped. */
bool pt_output_add_entry(struct pt_output *output, const struct pt_entry *entry);

/* Writes the pending entries and then a chunk that `encoder` made. Any result but PT_WRITTEN stops
 * the recording. */
enum pt_write_result pt_output_write_chunk(struct pt_output *output, struct pt_encoded chunk,
                                           struct pt_encoder *encoder);

/* NULL stops the recording. `durable` tells whether the slot is in the live file. */
struct pt_live_slot *pt_output_add_slot(struct pt_output *output, bool *durable);

/* Stops the recording, and says why on standard error and in the trace. Only the first counts. */
void pt_output_stop(struct pt_output *output, const char *reason);

static inline bool pt_output_is_stopped(const struct pt_output *output)
{
    return atomic_load(&output->notes.stopped);
}

/* True under PYTRACE_KEEP_LAST, where old chunks may be deleted. */
static inline bool pt_output_discards_chunks(const struct pt_output *output)
{
    return output->parts.keep_last;
}

static inline void pt_output_count_lost(struct pt_output *output, uint64_t events)
{
    atomic_fetch_add_explicit(&output->live.header->lost_events, events, memory_order_relaxed);
}

/* Tells that the chunks to come are the last, so that nearing a limit is no reason to stop. */
void pt_output_begin_closing(struct pt_output *output);

/* Marks the clean end. The live file stays if it still holds anything. */
void pt_output_close(struct pt_output *output, bool slots_are_empty);

/* Lets go of the files of a closed output. Other threads may still be calling it. */
void pt_output_release(struct pt_output *output);

/* Closes the descriptors and nothing else, as for the parent's output in a forked child. */
void pt_output_abandon(struct pt_output *output);
