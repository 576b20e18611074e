/* Joins each event's bucket to its low bits, and adds the deltas up to times. See bucket.h. */
#pragma once

#include "format/trace/bucket.h"
#include "format/trace/chunk.h"

struct pt_split_deltas {
    const uint8_t *buckets; /* one for each event, not yet checked */
    /* Whatever their size, a byte for each event and 8 more must be readable. */
    const uint8_t *low_bits;
    size_t low_bits_size;
    const uint8_t *long_deltas;
};

/* False unless the buckets are valid, use just the low bits and long deltas that there are, and add
 * up to the head's span. */
bool pt_times_add_up(const struct pt_split_deltas *deltas, const struct pt_chunk_head *head,
                     uint32_t *times);
