/* Blocks of a traced process's memory, by address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pt_block {
    uint64_t address; /* never 0 */
    uint64_t size;
    uint64_t time_ns; /* of its allocation */
    uint64_t order;   /* how many of the process's blocks came before it */
    uint32_t thread;  /* that allocated it */
    bool displaced_another;
};

/* Zero-initialized, it is empty. Slots whose address is 0 are free. */
struct pt_blocks {
    struct pt_block *slots;
    size_t capacity, count;
};

/* Each pointer is valid until the table next changes. */
struct pt_block *pt_blocks_find(const struct pt_blocks *blocks, uint64_t address);

/* The block's address must not be in the table. */
void pt_blocks_add(struct pt_blocks *blocks, struct pt_block block);
void pt_blocks_remove(struct pt_blocks *blocks, struct pt_block *block);

void pt_blocks_release(struct pt_blocks *blocks);
