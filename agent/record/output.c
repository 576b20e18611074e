#include "agent/record/output.h"

#include "agent/config.h"
#include "agent/message.h"
#include "agent/record/clock.h"
#include "agent/record/directory.h"
#include "agent/record/ledger.h"
#include "agent/record/memory.h"
#include "agent/record/opening.h"
#include "format/record.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOTE_MAX 256
/* Kept free among the pending entries, so that the tracer's own notes always fit. */
#define ROOM_FOR_NOTES (4 * (NOTE_MAX + 256))
#define IMAGES_PER_PID_MAX 100000

/* Static functions below expect the lock to be held, or the output not to be shared yet. */

static size_t pending_size(const struct pt_output *output)
{
    return (uint32_t)atomic_load(&output->buffers.header->entries_state);
}

static bool add_pending(struct pt_output *output, const struct pt_entry *entry, size_t keep_free)
{
    size_t used = pending_size(output);
    if (used + pt_entry_bound(entry) + keep_free > PT_LIVE_ENTRIES_CAPACITY)
        return false;
    size_t size = pt_entry_encode(entry, pt_buffers_entries(&output->buffers) + used);
    atomic_fetch_add(&output->buffers.header->entries_state, size);
    return true;
}

static void tell(struct pt_output *output, enum pt_note_level level, const char *what,
                 const char *reason)
{
    char note[NOTE_MAX];
    snprintf(note, sizeof note, "%s: %s", what, reason);
    pt_message("%s", note);
    add_pending(output,
                &(struct pt_entry){PT_ENTRY_NOTE, {level, pt_clock_ns()}, {pt_text_of(note)}}, 0);
}

static void stop(struct pt_output *output, const char *reason)
{
    if (atomic_exchange(&output->stopped, true))
        return;
    atomic_store(&output->buffers.header->stopped_ns, pt_clock_ns());
    tell(output, PT_NOTE_LOSS, "recording stopped", reason);
}

static void stop_at_size_limit(struct pt_output *output)
{
    stop(output, "the trace reached PYTRACE_MAX_SIZE; raise it, or set it to 0 for no limit");
}

static void stop_for_errno(struct pt_output *output)
{
    char reason[NOTE_MAX / 2];
    snprintf(reason, sizeof reason, "cannot write the trace file: %m");
    stop(output, errno == ENOENT ? "the trace file was deleted" : reason);
}

static void tell_buffers_in_memory(struct pt_output *output, int cause)
{
    char reason[NOTE_MAX / 2];
    errno = cause;
    snprintf(reason, sizeof reason, "cannot map a live file: %m");
    if (!output->said_slots_in_memory)
        tell(output, PT_NOTE_INFO, "buffering in memory, so a kill loses the last events", reason);
    output->said_slots_in_memory = true;
}

static bool make_room(struct pt_output *output, size_t size)
{
    bool had_discarded = output->budget.has_discarded;
    bool made = pt_budget_make_room(&output->budget, size);
    char reason[NOTE_MAX / 2];
    if (!made) {
        snprintf(reason, sizeof reason, "cannot discard old data for PYTRACE_KEEP_LAST: %m");
        stop(output, errno == EFBIG ? "the running processes' names and buffers alone fill "
                                      "PYTRACE_KEEP_LAST; raise it"
                                    : reason);
    }
    if (output->budget.has_discarded && !had_discarded)
        add_pending(output, &(struct pt_entry){PT_ENTRY_DISCARDED, {pt_clock_ns()}}, 0);
    return made;
}

static bool write_record(struct pt_output *output, struct pt_encoded record, bool to_part)
{
    if (!record.size) {
        stop(output, "out of memory");
        return false;
    }
    if (!(to_part ? pt_parts_append(&output->parts, output->trace.path, record.bytes, record.size)
                  : pt_file_append(&output->trace, record.bytes, record.size))) {
        stop_for_errno(output);
        return false;
    }
    atomic_store(&output->buffers.header->trace_size, output->trace.size);
    return true;
}

/* Apart from writing, since a stop adds a note to the entries that were just written. */
static void charge(struct pt_output *output, size_t size)
{
    enum pt_budget_verdict verdict = pt_budget_charge(&output->budget, size, output->trace.fd);
    if (verdict == PT_BUDGET_SIZE_REACHED)
        stop_at_size_limit(output);
    else if (verdict == PT_BUDGET_DISK_LOW)
        stop(output, "the disk is nearly full; free some space or set PYTRACE_OUTPUT");
}

static bool write_pending(struct pt_output *output, struct pt_encoder *encoder)
{
    size_t size = pending_size(output);
    if (!size)
        return true;
    struct pt_encoded record =
        pt_encode_entries(encoder, pt_buffers_entries(&output->buffers), size);
    if (!write_record(output, record, false))
        return false;
    pt_buffers_advance(&output->buffers.header->entries_state);
    charge(output, record.size);
    return true;
}

/* The live file comes first: a trace file without one would look as if it had been cut short. */
static bool create_files(struct pt_output *output, int *live_error)
{
    const struct pt_settings *settings = &pt_config.settings;
    const char *directory = pt_config.run.directory;
    bool created;
    if (settings->buffers)
        pt_directory_make(settings->buffers, &created);

    for (unsigned number = 0; number < IMAGES_PER_PID_MAX; number++) {
        *live_error = 0;
        if (!settings->buffers_in_memory &&
            !pt_buffers_open_file(&output->buffers,
                                  pt_directory_image_path(settings->buffers ?: directory, getpid(),
                                                          number, PT_LIVE_SUFFIX)))
            *live_error = errno;
        if (*live_error == EEXIST)
            continue;
        if (pt_file_create(&output->trace,
                           pt_directory_image_path(directory, getpid(), number, PT_TRACE_SUFFIX)))
            return output->buffers.file.path || pt_buffers_open_memory(&output->buffers);
        pt_buffers_remove_file(&output->buffers);
        if (errno != EEXIST)
            break;
    }
    return false;
}

static bool write_opening(struct pt_output *output, const struct pt_birth *birth)
{
    size_t size;
    uint8_t *opening = pt_opening_encode(birth, output->buffers.file.path, &size);
    bool written = opening && pt_file_append(&output->trace, opening, size);
    int cause = errno;
    free(opening);
    errno = cause;
    return written;
}

static void announce(bool created_directory)
{
    bool is_announcer = pt_config.announcer == PT_ANNOUNCER_SELF ||
                        (pt_config.announcer == PT_ANNOUNCER_CREATOR && created_directory);
    if (is_announcer && !pt_config.settings.output && !pt_config.settings.quiet)
        pt_message("tracing to %s", pt_config.run.directory);
    pt_config.announcer = PT_ANNOUNCER_OTHER; /* for forked children */
}

static bool open_files(struct pt_output *output, const struct pt_birth *birth)
{
    const char *directory = pt_config.run.directory;
    bool created;
    int live_error;
    if (!pt_directory_make(directory, &created))
        goto failed;
    pt_budget_open(&output->budget);
    if (!create_files(output, &live_error) || !write_opening(output, birth)) {
        int cause = errno;
        pt_file_remove(&output->trace);
        pt_buffers_remove_file(&output->buffers);
        pt_budget_close(&output->budget, false);
        pt_ledger_release();
        errno = cause;
        goto failed;
    }

    announce(created);
    output->closed = output->said_slots_in_memory = false;
    atomic_store(&output->stopped, false);
    if (live_error)
        tell_buffers_in_memory(output, live_error);
    atomic_store(&output->buffers.header->trace_size, output->trace.size);
    pt_budget_charge_live(&output->budget, output->buffers.file.size);
    charge(output, output->trace.size);
    make_room(output, 0);
    return true;

failed:
    pt_message("cannot write a trace in %s: %m" PT_UNTRACED " (PYTRACE_OUTPUT names the "
               "directory, and PYTRACE_MODE who may write there)",
               directory);
    return false;
}

bool pt_output_open(struct pt_output *output, const struct pt_birth *birth)
{
    pthread_mutex_lock(&output->lock);
    bool opened = open_files(output, birth);
    pthread_mutex_unlock(&output->lock);
    return opened;
}

static bool write_large_entry(struct pt_output *output, const struct pt_entry *entry,
                              struct pt_encoder *encoder)
{
    struct pt_encoded record = {0};
    uint8_t *bytes = malloc(pt_entry_bound(entry));
    if (bytes)
        record = pt_encode_entries(encoder, bytes, pt_entry_encode(entry, bytes));
    free(bytes);
    if (!write_record(output, record, false))
        return false;
    charge(output, record.size);
    return true;
}

bool pt_output_add_entry(struct pt_output *output, const struct pt_entry *entry)
{
    pthread_mutex_lock(&output->lock);
    bool added = !output->closed && add_pending(output, entry, ROOM_FOR_NOTES);
    pthread_mutex_unlock(&output->lock);
    if (added || atomic_load(&output->stopped))
        return added;

    struct pt_pooled_encoder *taken = pt_encoders_take(&output->encoders);
    if (!taken) {
        pt_output_stop(output, "out of memory");
        return false;
    }
    pthread_mutex_lock(&output->lock);
    added = !output->closed && make_room(output, pending_size(output) + pt_entry_bound(entry)) &&
            write_pending(output, taken->encoder) &&
            (add_pending(output, entry, ROOM_FOR_NOTES) ||
             write_large_entry(output, entry, taken->encoder));
    pthread_mutex_unlock(&output->lock);
    pt_encoders_give_back(taken);
    return added;
}

static enum pt_write_result write_chunk(struct pt_output *output, struct pt_encoded chunk,
                                        struct pt_encoder *encoder)
{
    if (output->closed)
        return PT_WRITE_FAILED;
    if (!make_room(output, pending_size(output) + chunk.size))
        return PT_OVER_LIMIT;
    if (!write_pending(output, encoder))
        return PT_WRITE_FAILED;
    if (!pt_budget_allows(&output->budget, chunk.size)) {
        stop_at_size_limit(output);
        return PT_OVER_LIMIT;
    }
    if (!write_record(output, chunk, pt_config.settings.keep_last))
        return PT_WRITE_FAILED;
    charge(output, chunk.size);
    return PT_WRITTEN;
}

enum pt_write_result pt_output_write_chunk(struct pt_output *output, struct pt_encoded chunk,
                                           struct pt_encoder *encoder)
{
    pthread_mutex_lock(&output->lock);
    enum pt_write_result result = write_chunk(output, chunk, encoder);
    pthread_mutex_unlock(&output->lock);
    return result;
}

struct pt_live_slot *pt_output_add_slot(struct pt_output *output, bool *durable)
{
    struct pt_live_slot *slot = NULL;
    pthread_mutex_lock(&output->lock);
    if (output->buffers.file.path && make_room(output, PT_LIVE_SLOT_SIZE)) {
        slot = pt_buffers_add_file_slot(&output->buffers);
        if (slot)
            pt_budget_charge_live(&output->budget, PT_LIVE_SLOT_SIZE);
        else
            tell_buffers_in_memory(output, errno);
    }
    *durable = slot;
    if (!slot)
        slot = pt_buffers_add_memory_slot();
    if (!slot)
        stop(output, "out of memory");
    pthread_mutex_unlock(&output->lock);
    return slot;
}

void pt_output_stop(struct pt_output *output, const char *reason)
{
    pthread_mutex_lock(&output->lock);
    stop(output, reason);
    pthread_mutex_unlock(&output->lock);
}

static bool write_end(struct pt_output *output)
{
    const struct pt_live_header *header = output->buffers.header;
    uint8_t record[PT_END_RECORD_SIZE];
    pt_end_encode(&(struct pt_end){output->trace.size, pt_clock_ns(),
                                   atomic_load(&header->lost_events),
                                   atomic_load(&header->stopped_ns)},
                  record);
    return write_record(output, (struct pt_encoded){record, sizeof record}, false);
}

void pt_output_close(struct pt_output *output, bool slots_are_empty)
{
    struct pt_pooled_encoder *taken = pt_encoders_take(&output->encoders);
    pthread_mutex_lock(&output->lock);
    const struct pt_parts *parts = &output->parts;
    if (parts->count) /* so that a reader notices if the last is missing or cut short */
        add_pending(output, &(struct pt_entry){PT_ENTRY_PARTS, {parts->count, parts->current.size}},
                    0);
    if (taken)
        write_pending(output, taken->encoder);
    bool all_written = write_end(output) && slots_are_empty && !pending_size(output);
    if (all_written)
        pt_buffers_remove_file(&output->buffers);
    pt_budget_close(&output->budget, all_written);
    output->closed = true;
    atomic_store(&output->stopped, true);
    pthread_mutex_unlock(&output->lock);
    if (taken)
        pt_encoders_give_back(taken);
}

void pt_output_release(struct pt_output *output)
{
    pthread_mutex_lock(&output->lock);
    pt_output_abandon(output);
    output->parts.count = 0;
    pt_memory_blank(output->buffers.header, PT_LIVE_SLOTS_OFFSET);
    pt_ledger_release();
    pthread_mutex_unlock(&output->lock);
}

void pt_output_abandon(struct pt_output *output)
{
    pt_file_close(&output->trace);
    pt_file_close(&output->parts.current);
    pt_file_close(&output->buffers.file);
}
