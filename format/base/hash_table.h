/* The one hash table. It stores structs of one type, which begin with their key:
 *
 *     struct task { const void *object; uint64_t id; };
 *     #define TASKS PT_HASH_LAYOUT(struct task, object)
 *     static struct pt_hash_table tasks;
 *
 *     struct task *task = pt_hash_table_add(&tasks, TASKS, &object, NULL);
 *
 * Items lie in the table itself, so a pointer to one is valid only until the next addition or
 * removal. For an item that must stay in place, store a pointer to it. The table takes no lock,
 * and any number of threads may search it while none changes it.
 *
 * It uses linear probing. The search is inline, so that with a constant layout it compiles to
 * code for that one type. */
#pragma once

#include "format/base/bytes.h"

/* Zero-initialized, it is empty. */
struct pt_hash_table {
    char *items;
    uint8_t *marks; /* for each place: 0 if it is free, else some bits of its key's hash */
    size_t count;
    size_t capacity; /* 0, or a power of two */
};

/* Every call on a table must be given the same layout. */
struct pt_hash_layout {
    size_t item_size;
    size_t key_size; /* 0 if the key is a struct pt_text */
};

/* `key` is the first member of `type`. Keys are compared as bytes, so they must have no padding. */
#define PT_HASH_LAYOUT(type, key)                                                                  \
    ((struct pt_hash_layout){sizeof(type), sizeof(__typeof__(((type *)0)->key))})

/* The first member of `type` is a struct pt_text, and keys are compared by their text. The table
 * does not copy that text: after adding an item, point its key to a copy that will last. */
#define PT_HASH_LAYOUT_BY_TEXT(type) ((struct pt_hash_layout){sizeof(type), 0})

/* Returns the item with this key, and adds one that is otherwise zero if there is none. *is_new,
 * unless that is NULL, says which. Returns NULL, with the table unchanged, if memory ran out. */
static inline void *pt_hash_table_add(struct pt_hash_table *table, struct pt_hash_layout layout,
                                      const void *key, bool *is_new);

/* Returns the item with this key, or NULL. */
static inline void *pt_hash_table_find(const struct pt_hash_table *table,
                                       struct pt_hash_layout layout, const void *key);

/* `item` points into the table. Its key is not read, so its text may already have been freed. */
static inline void pt_hash_table_remove(struct pt_hash_table *table, struct pt_hash_layout layout,
                                        void *item);

/* Returns the item after `item`, in no useful order: the first for NULL, and NULL after the last.
 * Nothing may be added or removed during such a walk. */
void *pt_hash_table_next(const struct pt_hash_table *table, struct pt_hash_layout layout,
                         const void *item);

/* Makes sure that the table can hold `count` items, so that additions up to that number neither
 * fail nor move any item. False if memory ran out. */
bool pt_hash_table_reserve(struct pt_hash_table *table, struct pt_hash_layout layout, size_t count);

/* Removes every item, and keeps the memory. */
void pt_hash_table_clear(struct pt_hash_table *table);

/* Frees the memory, but not what the items point to, and leaves the table empty. */
void pt_hash_table_release(struct pt_hash_table *table);

/* The rest of this file is the implementation. */

#define PT_HASH_INLINE static inline __attribute__((always_inline))

uint64_t pt_hash_of_bytes(const void *bytes, size_t size);

PT_HASH_INLINE uint64_t pt_hash_of_key(struct pt_hash_layout layout, const void *key)
{
    if (!layout.key_size) {
        const struct pt_text *text = key;
        return pt_hash_of_bytes(text->bytes, text->size);
    }
    uint64_t halves[2] = {0};
    if (layout.key_size > sizeof halves)
        return pt_hash_of_bytes(key, layout.key_size);
    memcpy(halves, key, layout.key_size);
    /* Addresses are aligned and evenly spaced, so one multiplication would leave clusters. */
    uint64_t hash = halves[0] * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32 ^ halves[1]) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

PT_HASH_INLINE uint8_t pt_hash_mark(uint64_t hash)
{
    return (uint8_t)(hash >> 56 | 1);
}

/* The most items that a table of this capacity holds. */
PT_HASH_INLINE size_t pt_hash_limit(size_t capacity)
{
    return capacity / 4 * 3;
}

/* The place that holds the key, or else the free place where it belongs. */
PT_HASH_INLINE size_t pt_hash_place(const struct pt_hash_table *table, struct pt_hash_layout layout,
                                    const void *key, uint64_t hash)
{
    size_t mask = table->capacity - 1, at = hash & mask;
    for (; table->marks[at]; at = (at + 1) & mask) {
        const void *held = table->items + at * layout.item_size;
        if (table->marks[at] == pt_hash_mark(hash) &&
            (layout.key_size
                 ? !memcmp(held, key, layout.key_size)
                 : pt_texts_equal(*(const struct pt_text *)held, *(const struct pt_text *)key)))
            break;
    }
    return at;
}

PT_HASH_INLINE void *pt_hash_table_find(const struct pt_hash_table *table,
                                        struct pt_hash_layout layout, const void *key)
{
    if (!table->count)
        return NULL;
    size_t at = pt_hash_place(table, layout, key, pt_hash_of_key(layout, key));
    return table->marks[at] ? table->items + at * layout.item_size : NULL;
}

PT_HASH_INLINE void *pt_hash_table_add(struct pt_hash_table *table, struct pt_hash_layout layout,
                                       const void *key, bool *is_new)
{
    if (is_new)
        *is_new = false;
    if (PT_UNLIKELY(table->count >= pt_hash_limit(table->capacity))) {
        void *item = pt_hash_table_find(table, layout, key);
        if (item || !pt_hash_table_reserve(table, layout, table->count + 1))
            return item;
    }
    uint64_t hash = pt_hash_of_key(layout, key);
    size_t at = pt_hash_place(table, layout, key, hash);
    void *item = table->items + at * layout.item_size;
    PT_ASSUME(item);
    if (!table->marks[at]) {
        table->marks[at] = pt_hash_mark(hash);
        table->count++;
        memset(item, 0, layout.item_size);
        memcpy(item, key, layout.key_size ? layout.key_size : sizeof(struct pt_text));
        if (is_new)
            *is_new = true;
    }
    return item;
}

PT_HASH_INLINE void pt_hash_table_remove(struct pt_hash_table *table, struct pt_hash_layout layout,
                                         void *item)
{
    /* A search stops at a free place, so each later item that was pushed past the hole moves back
     * into it, and leaves a hole of its own. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)((char *)item - table->items) / layout.item_size;
    for (size_t at = (hole + 1) & mask; table->marks[at]; at = (at + 1) & mask) {
        const char *later = table->items + at * layout.item_size;
        if (((at - pt_hash_of_key(layout, later)) & mask) >= ((at - hole) & mask)) {
            memcpy(table->items + hole * layout.item_size, later, layout.item_size);
            table->marks[hole] = table->marks[at];
            hole = at;
        }
    }
    table->marks[hole] = 0;
    table->count--;
}
