/* What an open image holds. Private to the reader. */
#pragma once

#include "format/reader/file.h"

/* Set in a chunk's location if the rest is an offset in the snapshot's records. */
#define PT_LOCATION_LIVE (UINT64_C(1) << 63)
/* Set if the rest is | part, counted from the image's first 30 | offset 32 |. */
#define PT_LOCATION_PART (UINT64_C(1) << 62)
#define PT_PART_COUNT_MAX (UINT64_C(1) << 30)

struct pt_part_range {
    uint64_t first, end; /* `end` is one past the last, or 0 if there are none */
    uint64_t bytes, last_size;
};

/* A copy of the live file. */
struct pt_snapshot {
    bool found;  /* there is such a file */
    bool usable; /* and its header is sound */
    uint64_t disk_bytes;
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
    struct pt_part_range parts;         /* as found */
    struct pt_part_range parts_written; /* as its entry states: only the end and the last size */
    struct pt_chunk_ref *chunks;
    struct pt_image_thread *threads;
};

static inline uint64_t pt_location_in_part(const struct pt_image *image, uint64_t number,
                                           uint64_t offset)
{
    return PT_LOCATION_PART | (number - image->parts.first) << 32 | offset;
}

/* These two are not for a live location. The first is 0 for the trace file. */
static inline uint64_t pt_location_part_plus_one(const struct pt_image *image, uint64_t location)
{
    return location & PT_LOCATION_PART
               ? image->parts.first + (location >> 32) % PT_PART_COUNT_MAX + 1
               : 0;
}

static inline uint64_t pt_location_offset(uint64_t location)
{
    return location & PT_LOCATION_PART ? (uint32_t)location : location;
}

static inline void pt_damage_add(struct pt_image_facts *facts, struct pt_damage damage)
{
    if (facts->damage_count < PT_IMAGE_DAMAGE_LISTED)
        facts->damage[facts->damage_count] = damage;
    facts->damage_count++;
}
