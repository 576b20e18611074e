#include "viewer/analysis/pairs.h"

#include "viewer/base/memory.h"

uint32_t pt_pairs_add(struct pt_pairs *pairs, uint32_t first, uint32_t second)
{
    struct pt_pair pair = {first, second};
    struct pt_numbered_pair *item =
        pt_allocated(pt_hash_table_add(&pairs->numbers, PT_PAIRS_LAYOUT, &pair, NULL));
    item->number = (uint32_t)pairs->count;
    PT_APPEND(pairs->items, pairs->count) = pair;
    return item->number;
}

void pt_pairs_release(struct pt_pairs *pairs)
{
    free(pairs->items);
    pt_hash_table_release(&pairs->numbers);
    *pairs = (struct pt_pairs){0};
}
