/* What the agent says when storage goes wrong: a note in the trace, and a line on standard error.
 * Most of these also stop the recording. The caller holds the lock of the output. */
#pragma once

#include "agent/storage/budget.h"
#include "agent/storage/live_file.h"

#define PT_NOTE_MAX 256
/* This much is kept free among the pending entries, so that the notes below always fit. */
#define PT_ROOM_FOR_NOTES (4 * (PT_NOTE_MAX + 256))
#define PT_NOTE_STOPPED "recording stopped"
#define PT_NOTE_SIZE_REACHED                                                                       \
    "the trace reached PYTRACE_MAX_SIZE; raise it, or set it to 0 for no limit"

struct pt_notes {
    struct pt_live_file *live; /* notes are added to its pending entries */
    atomic_bool stopped;       /* no new events are to be recorded; it is read without the lock */
    bool said_buffers_in_memory;
};

/* Adds a note to the trace, and prints nothing. */
void pt_notes_add(struct pt_notes *notes, enum pt_note_level level, const char *note);

/* These stop the recording and say why. Only the first stop counts. A limit that all of a run's
 * processes reach is printed by only one of them. */
void pt_notes_stop(struct pt_notes *notes, const char *reason);

/* errno is that of a failed write to `trace`. */
void pt_notes_stop_for_errno(struct pt_notes *notes, struct pt_guarded_file *trace);

/* `cause` is the errno value that pt_budget_make_room set. */
void pt_notes_stop_for_keep_last(struct pt_notes *notes, int cause);

/* Does nothing for PT_BUDGET_OK. */
void pt_notes_stop_for_budget(struct pt_notes *notes, enum pt_budget_verdict verdict);

/* Says once that thread buffers are not backed by a file. `cause` is an errno value, or
 * PT_OVER_SIZE_LIMIT. */
#define PT_OVER_SIZE_LIMIT (-1)
void pt_notes_buffers_in_memory(struct pt_notes *notes, int cause);
