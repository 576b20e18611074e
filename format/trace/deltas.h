/* The encoder's first pass over a slot, which splits its deltas as bucket.h describes, and its
 * last, which packs their residuals. */
#pragma once

#include "format/trace/bucket.h"
#include "format/trace/chunk.h"

#define PT_DELTAS_ROOM (PT_CHUNK_WORDS_MAX + 2 * PT_BUCKET_VECTOR)

struct pt_deltas {
    uint32_t span; /* the last event's time */
    size_t long_count, low_bits_size;
    size_t payload_count; /* the words that the events claim */
    bool has_switch;
    union { /* sharing the memory keeps more of the traced program in the cache */
        uint8_t buckets[PT_DELTAS_ROOM];
        uint8_t packed_residuals[PT_DELTAS_ROOM];
    };
    int8_t steps[PT_DELTAS_ROOM]; /* see pt_slot_events */
    uint8_t residuals[PT_DELTAS_ROOM];
    uint8_t low_bits[PT_DELTAS_ROOM];
    uint32_t long_deltas[PT_CHUNK_WORDS_MAX];
};

/* Fills in all but the residuals, from a slot's events. A time below an earlier one stands for that
 * one. It also notes what others need to know of the tags, which saves them a pass over the slot.
 */
void pt_deltas_split(struct pt_deltas *deltas, const uint64_t *words, size_t count);

/* Writes the bucket of each residual that is an escape to `escaped`, and returns how many those
 * are. Then packs the residuals two to a byte, over the buckets. */
size_t pt_deltas_pack(struct pt_deltas *deltas, size_t count, uint8_t *escaped);
