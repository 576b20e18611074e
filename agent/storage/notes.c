#include "agent/storage/notes.h"

#include "agent/os/clock.h"
#include "agent/os/message.h"
#include "agent/storage/run_state.h"

#include <errno.h>
#include <stdio.h>

void pt_notes_add(struct pt_notes *notes, enum pt_note_level level, const char *note)
{
    pt_live_file_add_pending(
        notes->live, &(struct pt_entry){PT_ENTRY_NOTE, {level, pt_clock_ns()}, {pt_text_of(note)}},
        0);
}

/* A `notice` other than 0 is printed only by the first process of the run that it happens to. */
static void report(struct pt_notes *notes, enum pt_note_level level, const char *what,
                   const char *reason, enum pt_notice notice)
{
    char note[PT_NOTE_MAX];
    snprintf(note, sizeof note, "%s: %s", what, reason);
    if (!notice || pt_run_state_claim_notice(notice))
        pt_message("%s", note);
    pt_notes_add(notes, level, note);
}

static void stop_with_notice(struct pt_notes *notes, const char *reason, enum pt_notice notice)
{
    if (atomic_exchange(&notes->stopped, true))
        return;
    atomic_store(&notes->live->header->stopped_ns, pt_clock_ns());
    report(notes, PT_NOTE_LOSS, PT_NOTE_STOPPED, reason, notice);
}

void pt_notes_stop(struct pt_notes *notes, const char *reason)
{
    stop_with_notice(notes, reason, PT_NOTICE_NONE);
}

void pt_notes_stop_for_budget(struct pt_notes *notes, enum pt_budget_verdict verdict)
{
    if (verdict == PT_BUDGET_SIZE_REACHED)
        stop_with_notice(notes, PT_NOTE_SIZE_REACHED, PT_NOTICE_SIZE_REACHED);
    else if (verdict == PT_BUDGET_DISK_LOW)
        stop_with_notice(notes, "the disk is nearly full; free some space or set PYTRACE_OUTPUT",
                         PT_NOTICE_DISK_LOW);
}

void pt_notes_stop_for_errno(struct pt_notes *notes, struct pt_guarded_file *trace)
{
    char reason[PT_NOTE_MAX / 2];
    snprintf(reason, sizeof reason, "cannot write the trace file: %m");
    if (errno == ESTALE)
        pt_notes_stop(notes, "the trace file was truncated or replaced");
    else if (errno != ENOENT)
        pt_notes_stop(notes, reason);
    else if (pt_guarded_file_descriptor(trace) < 0)
        pt_notes_stop(notes, "the trace file was deleted");
    else
        pt_notes_stop(notes, "the trace directory was moved, and its new place cannot be found");
}

void pt_notes_stop_for_keep_last(struct pt_notes *notes, int cause)
{
    char reason[PT_NOTE_MAX / 2] =
        "the running processes' names and buffers alone fill PYTRACE_KEEP_LAST; raise it";
    errno = cause;
    if (cause != EFBIG)
        snprintf(reason, sizeof reason, "cannot discard old data for PYTRACE_KEEP_LAST: %m");
    stop_with_notice(notes, reason, PT_NOTICE_CANNOT_DISCARD);
}

void pt_notes_buffers_in_memory(struct pt_notes *notes, int cause)
{
    char reason[PT_NOTE_MAX / 2] = "PYTRACE_MAX_SIZE has no room for more live buffers";
    errno = cause;
    if (cause != PT_OVER_SIZE_LIMIT)
        snprintf(reason, sizeof reason, "cannot map a live file: %m");
    if (!notes->said_buffers_in_memory)
        report(notes, PT_NOTE_INFO, "buffering in memory, so a kill loses the last events", reason,
               PT_NOTICE_BUFFERS_IN_MEMORY);
    notes->said_buffers_in_memory = true;
}
