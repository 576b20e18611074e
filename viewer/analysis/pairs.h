/* A set of pairs of numbers, numbered from 0 in the order added. It is quick enough to ask at every
 * call, which base/keys.h is not. Keep values in an array beside it. */
#pragma once

#include "format/base/bytes.h"

#define PT_NO_PAIR UINT32_MAX

struct pt_pair {
    uint32_t first, second;
};

/* Zero-initialized, it is empty. */
struct pt_pairs {
    struct pt_pair *items;
    size_t count;
    uint32_t *slots; /* a pair's number plus one, or 0 */
    size_t slot_count;
};

static inline uint32_t *pt_pairs_slot(const struct pt_pairs *pairs, uint32_t first, uint32_t second)
{
    uint64_t mixed = ((uint64_t)first << 32 | second) * 0x9e3779b97f4a7c15u;
    for (size_t at = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9u >> 32;; at++) {
        uint32_t *slot = &pairs->slots[at & (pairs->slot_count - 1)];
        if (!*slot ||
            (pairs->items[*slot - 1].first == first && pairs->items[*slot - 1].second == second))
            return slot;
    }
}

/* The pair's number, or PT_NO_PAIR. */
static inline uint32_t pt_pairs_find(const struct pt_pairs *pairs, uint32_t first, uint32_t second)
{
    return pairs->count ? *pt_pairs_slot(pairs, first, second) - 1 : PT_NO_PAIR;
}

/* Adds a pair that is not there yet, and returns its number. */
uint32_t pt_pairs_add(struct pt_pairs *pairs, uint32_t first, uint32_t second);

/* Leaves it empty. */
void pt_pairs_release(struct pt_pairs *pairs);
