#include "viewer/analysis/pairs.h"

#include "viewer/base/memory.h"

uint32_t pt_pairs_add(struct pt_pairs *pairs, uint32_t first, uint32_t second)
{
    size_t placed = pairs->count;
    PT_APPEND(pairs->items, pairs->count) = (struct pt_pair){first, second};
    if (2 * pairs->count > pairs->slot_count) {
        free(pairs->slots);
        pairs->slot_count = pairs->slot_count ? 2 * pairs->slot_count : 16;
        pairs->slots = pt_alloc(pairs->slot_count, sizeof *pairs->slots);
        placed = 0;
    }
    for (; placed < pairs->count; placed++)
        *pt_pairs_slot(pairs, pairs->items[placed].first, pairs->items[placed].second) =
            (uint32_t)placed + 1;
    return (uint32_t)pairs->count - 1;
}

void pt_pairs_release(struct pt_pairs *pairs)
{
    free(pairs->items);
    free(pairs->slots);
    *pairs = (struct pt_pairs){0};
}
