/* The live file holds what a process has recorded but not yet written to its trace file: the
 * pending entries, and a slot for each thread. It is mapped, so the data survives a kill. Where no
 * file can be mapped, the same layout is kept in memory. */
#pragma once

#include "agent/storage/guarded_file.h"
#include "format/trace/entry.h"
#include "format/trace/live.h"

/* A new live file has room for one thread, since a file with no slot would protect no events. */
#define PT_LIVE_FIRST_SIZE (PT_LIVE_SLOTS_OFFSET + PT_LIVE_SLOT_SIZE)

struct pt_live_file {
    struct pt_guarded_file file; /* closed if there is no live file */
    struct pt_live_header *header;
    struct pt_live_slot *unused_slot; /* the first, until a thread takes it */
};

/* Creates and maps the live file, and takes ownership of `path`. False sets errno. */
bool pt_live_file_open_file(struct pt_live_file *live, char *path);
bool pt_live_file_open_memory(struct pt_live_file *live);

/* Removes the live file. The mappings stay, since other threads may be writing to them. */
void pt_live_file_remove_file(struct pt_live_file *live);

/* These return a new empty slot. NULL sets errno. */
struct pt_live_slot *pt_live_file_add_file_slot(struct pt_live_file *live);
struct pt_live_slot *pt_live_file_add_memory_slot(void);

/* Entries, such as names and notes, are pending here until the next chunk is written. */
static inline uint8_t *pt_live_file_pending(const struct pt_live_file *live)
{
    return (uint8_t *)live->header + PT_LIVE_ENTRIES_OFFSET;
}

static inline size_t pt_live_file_pending_size(const struct pt_live_file *live)
{
    return (uint32_t)atomic_load(&live->header->entries_state);
}

/* False if the entry would leave less than `keep_free` bytes. */
bool pt_live_file_add_pending(struct pt_live_file *live, const struct pt_entry *entry,
                              size_t keep_free);

/* Empties a slot, or the pending entries, once their content is in the trace file. */
void pt_live_file_advance(_Atomic uint64_t *state);
