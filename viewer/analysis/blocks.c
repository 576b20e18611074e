#include "viewer/analysis/blocks.h"

#include "viewer/base/memory.h"

#define FIRST_CAPACITY 1024

static size_t home_of(const struct pt_blocks *blocks, uint64_t address)
{
    /* Addresses are aligned and evenly spaced, which one multiplication leaves in clusters. */
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (hash ^ hash >> 32) & (blocks->capacity - 1);
}

/* The slot that holds the address, else the free one where it belongs. */
static struct pt_block *slot_for(const struct pt_blocks *blocks, uint64_t address)
{
    size_t at = home_of(blocks, address);
    while (blocks->slots[at].address && blocks->slots[at].address != address)
        at = (at + 1) & (blocks->capacity - 1);
    return &blocks->slots[at];
}

struct pt_block *pt_blocks_find(const struct pt_blocks *blocks, uint64_t address)
{
    struct pt_block *slot = blocks->count ? slot_for(blocks, address) : NULL;
    return slot && slot->address ? slot : NULL;
}

static void grow(struct pt_blocks *blocks)
{
    struct pt_blocks old = *blocks;
    blocks->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    blocks->slots = pt_alloc(blocks->capacity, sizeof *blocks->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].address)
            *slot_for(blocks, old.slots[i].address) = old.slots[i];
    free(old.slots);
}

void pt_blocks_add(struct pt_blocks *blocks, struct pt_block block)
{
    if (blocks->count >= blocks->capacity / 4 * 3)
        grow(blocks);
    *slot_for(blocks, block.address) = block;
    blocks->count++;
}

/* Moves later blocks back into the hole, so that a search never has to step over one. */
void pt_blocks_remove(struct pt_blocks *blocks, struct pt_block *block)
{
    size_t mask = blocks->capacity - 1, hole = (size_t)(block - blocks->slots);
    for (size_t at = (hole + 1) & mask; blocks->slots[at].address; at = (at + 1) & mask) {
        size_t home = home_of(blocks, blocks->slots[at].address);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[at];
            hole = at;
        }
    }
    blocks->slots[hole].address = 0;
    blocks->count--;
}

void pt_blocks_release(struct pt_blocks *blocks)
{
    free(blocks->slots);
    *blocks = (struct pt_blocks){0};
}
