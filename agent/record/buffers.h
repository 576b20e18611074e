/* The open buffers of a process: in its live file where that can be mapped, else in memory. */
#pragma once

#include "agent/record/file.h"
#include "format/live.h"

struct pt_buffers {
    struct pt_file file; /* closed if there is no live file */
    struct pt_live_header *header;
};

/* Creates and maps the live file, and takes `path`. False sets errno. */
bool pt_buffers_open_file(struct pt_buffers *buffers, char *path);
bool pt_buffers_open_memory(struct pt_buffers *buffers);

/* Removes the live file. The mappings stay, since other threads may be writing to them. */
void pt_buffers_remove_file(struct pt_buffers *buffers);

/* A new empty slot; NULL sets errno. */
struct pt_live_slot *pt_buffers_add_file_slot(struct pt_buffers *buffers);
struct pt_live_slot *pt_buffers_add_memory_slot(void);

static inline uint8_t *pt_buffers_entries(const struct pt_buffers *buffers)
{
    return (uint8_t *)buffers->header + PT_LIVE_ENTRIES_OFFSET;
}

/* Empties a buffer whose content is now in the trace file. */
void pt_buffers_advance(_Atomic uint64_t *state);
