/* A set of pairs of numbers, numbered from 0 in the order added. It is quick enough to ask at every
 * call, which base/keys.h is not. Keep values in an array beside it. */
#pragma once

#include "format/base/hash_table.h"

#define PT_NO_PAIR UINT32_MAX

struct pt_pair {
    uint32_t first, second;
};

/* Zero-initialized, it is empty. */
struct pt_pairs {
    struct pt_pair *items;
    size_t count;
    struct pt_hash_table numbers;
};

struct pt_numbered_pair {
    struct pt_pair pair;
    uint32_t number;
};
#define PT_PAIRS_LAYOUT PT_HASH_LAYOUT(struct pt_numbered_pair, pair)

/* The pair's number, or PT_NO_PAIR. */
static inline uint32_t pt_pairs_find(const struct pt_pairs *pairs, uint32_t first, uint32_t second)
{
    const struct pt_numbered_pair *item =
        pt_hash_table_find(&pairs->numbers, PT_PAIRS_LAYOUT, &(struct pt_pair){first, second});
    return item ? item->number : PT_NO_PAIR;
}

/* Adds a pair that is not there yet, and returns its number. */
uint32_t pt_pairs_add(struct pt_pairs *pairs, uint32_t first, uint32_t second);

static inline size_t pt_pairs_bytes(const struct pt_pairs *pairs)
{
    return pairs->count * sizeof *pairs->items +
           pairs->numbers.capacity * sizeof(struct pt_numbered_pair);
}

/* Leaves it empty. */
void pt_pairs_release(struct pt_pairs *pairs);
