/* What an open image holds. Private to the reader. */
#pragma once

#include "format/reader/file.h"

/* Set in a chunk's location if the rest is an offset in the snapshot's records. */
#define PT_LOCATION_LIVE (UINT64_C(1) << 63)

/* A copy of the live file. */
struct pt_snapshot {
    bool found;  /* there is such a file */
    bool usable; /* and its header is sound */
    uint64_t trace_size, lost_events, stopped_ns;
    struct pt_buffer entries; /* well formed */
    size_t entries_size;
    struct pt_buffer records; /* a chunk record for each slot that holds events */
    size_t records_size;
};

struct pt_image {
    struct pt_image_facts facts;
    uint64_t serial; /* tells images apart, as an address can be used again */
    char *path;
    struct pt_snapshot live;
    struct pt_buffer entry_offsets; /* of the sound records that hold entries, 8 bytes each */
    size_t entry_record_count;
    struct pt_chunk_ref *chunks;
    struct pt_image_thread *threads;
};

static inline void pt_damage_add(struct pt_image_facts *facts, struct pt_damage damage)
{
    if (facts->damage_count < PT_IMAGE_DAMAGE_LISTED)
        facts->damage[facts->damage_count] = damage;
    facts->damage_count++;
}
