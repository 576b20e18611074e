/* An output's pending entries, and the notes that it adds to them when something goes wrong. Each
 * function expects the output's lock to be held. */
#pragma once

#include "agent/storage/output.h"

#define PT_NOTE_MAX 256
/* Kept free among the pending entries, so that the tracer's own notes always fit. */
#define PT_ROOM_FOR_NOTES (4 * (PT_NOTE_MAX + 256))
#define PT_NOTE_STOPPED "recording stopped"
#define PT_NOTE_SIZE_REACHED                                                                       \
    "the trace reached PYTRACE_MAX_SIZE; raise it, or set it to 0 for no limit"

size_t pt_pending_size(const struct pt_output *output);

/* False if the entry would leave less than `keep_free` bytes. */
bool pt_pending_add(struct pt_output *output, const struct pt_entry *entry, size_t keep_free);

/* Adds a note to the trace, and prints nothing. */
void pt_notes_add(struct pt_output *output, enum pt_note_level level, const char *note);

/* These stop the recording, and say why in the trace and on standard error. Only the first stop
 * counts. A limit that all of a run's processes meet is printed by only one of them. */
void pt_notes_stop(struct pt_output *output, const char *reason);
void pt_notes_stop_for_errno(struct pt_output *output); /* of writing a record */
void pt_notes_stop_for_keep_last(struct pt_output *output, int cause);
/* PT_BUDGET_OK does nothing. */
void pt_notes_stop_for_budget(struct pt_output *output, enum pt_budget_verdict verdict);

/* Says once that buffers have no file. `cause` is an errno value, or PT_OVER_SIZE_LIMIT. */
#define PT_OVER_SIZE_LIMIT (-1)
void pt_notes_buffers_in_memory(struct pt_output *output, int cause);
