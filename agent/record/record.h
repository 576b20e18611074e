/* How hooks and sources record. Any thread may call these, with or without the GIL. They never call
 * Python, and keep errno. When the process is not recording they count the loss, and do nothing. */
#pragma once

#include "agent/record/cursor.h"
#include "agent/record/symbols.h"
#include "format/event.h"

/* Readies the calling thread, and returns the generation of valid symbol ids; 0 if it is not
 * recording. An id that was obtained under another generation must not be recorded. */
uint32_t pt_record_generation(void);

/* Counts an event that was dropped because the generation or the symbol was 0. */
void pt_record_lost(void);

/* The symbol's id, or 0 if the process is not recording. */
uint32_t pt_record_symbol(const struct pt_symbol *symbol);

/* `payload` has the words that an extended tag states, and is NULL for any other. */
void pt_record_slowly(uint32_t tag, const uint64_t *payload);

static inline void pt_record(uint32_t tag)
{
    if (!pt_cursor_try(pt_cursor, tag))
        pt_record_slowly(tag, NULL);
}

void pt_record_entry(const struct pt_entry *entry);
void pt_record_thread_name(pthread_t thread, struct pt_text name);

/* Puts a note into the trace. One of a loss goes to standard error too. */
void pt_record_note(enum pt_note_level level, const char *message);
