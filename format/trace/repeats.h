/* The encoder's work on tags. Programs make the same calls again and again, so most of a chunk is
 * stored as repeats of its earlier events, as in LZ77. Each repeat also predicts its deltas. */
#pragma once

#include "format/trace/deltas.h"
#include "format/trace/stack.h"

#define PT_REPEATS_HASH_BITS 12

/* Needs no initialization. */
struct pt_repeats {
    size_t long_count;
    struct pt_repeat long_ones[PT_CHUNK_WORDS_MAX / PT_LONG_REPEAT + 1];
    uint16_t last_seen[1 << PT_REPEATS_HASH_BITS]; /* an event's index, by the tags from there on */
    uint8_t estimates[PT_DELTAS_ROOM];
};

/* Writes the sequences of the tags column to `out`, and returns their end. Turns the buckets of
 * `deltas` into its residuals, and lists the long repeats. */
uint8_t *pt_repeats_encode(struct pt_repeats *repeats, struct pt_deltas *deltas,
                           const uint64_t *words, size_t count, uint8_t *out);
