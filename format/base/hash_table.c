#include "format/base/hash_table.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_CAPACITY 8

uint64_t pt_hash_of_bytes(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

void *pt_hash_table_next(const struct pt_hash_table *table, struct pt_hash_layout layout,
                         const void *item)
{
    size_t at = item ? (size_t)((const char *)item - table->items) / layout.item_size + 1 : 0;
    for (; at < table->capacity; at++)
        if (table->marks[at])
            return table->items + at * layout.item_size;
    return NULL;
}

static void insert_copy(struct pt_hash_table *table, struct pt_hash_layout layout, const void *item)
{
    uint64_t hash = pt_hash_of_key(layout, item);
    size_t mask = table->capacity - 1, at = hash & mask;
    while (table->marks[at])
        at = (at + 1) & mask;
    table->marks[at] = pt_hash_mark(hash);
    memcpy(table->items + at * layout.item_size, item, layout.item_size);
}

bool pt_hash_table_reserve(struct pt_hash_table *table, struct pt_hash_layout layout, size_t count)
{
    if (count <= pt_hash_limit(table->capacity))
        return true;
    struct pt_hash_table larger = {.count = table->count, .capacity = FIRST_CAPACITY};
    while (count > pt_hash_limit(larger.capacity))
        if (__builtin_mul_overflow(larger.capacity, 2, &larger.capacity))
            return false;
    /* The marks follow the items in one block. */
    larger.items = calloc(larger.capacity, layout.item_size + 1);
    if (!larger.items)
        return false;
    larger.marks = (uint8_t *)larger.items + larger.capacity * layout.item_size;
    for (size_t at = 0; at < table->capacity; at++)
        if (table->marks[at])
            insert_copy(&larger, layout, table->items + at * layout.item_size);
    free(table->items);
    *table = larger;
    return true;
}

void pt_hash_table_clear(struct pt_hash_table *table)
{
    if (table->count)
        memset(table->marks, 0, table->capacity);
    table->count = 0;
}

void pt_hash_table_release(struct pt_hash_table *table)
{
    free(table->items);
    *table = (struct pt_hash_table){0};
}
