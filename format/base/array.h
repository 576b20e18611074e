/* Growing an array on the heap. When memory runs out, the array is left as it was. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes room for `count` items in the array `items`, whose `capacity` is a size_t. Both start as
 * zero, and both are updated. False if memory ran out. New items are not initialized, and pointers
 * into the array go stale. The arguments may be evaluated twice. */
#define PT_ARRAY_RESERVE(items, capacity, count)                                                   \
    ((count) <= (capacity) ||                                                                      \
     pt_array_enlarge((void *)&(items), &(capacity), (count), sizeof(__typeof__(*(items)))))

/* The slow path of PT_ARRAY_RESERVE. `items_address` points to the array's pointer. */
bool pt_array_enlarge(void *items_address, size_t *capacity, size_t count, size_t item_size);

/* For an array that keeps no capacity, because only this function has grown it: makes room for one
 * item after the `count` that it has. Returns the array's new address, or NULL without memory. */
void *pt_array_extend(void *items, size_t count, size_t item_size);

/* Bytes that are used again and again, and so only grow. Zero-initialized, it is empty. */
struct pt_buffer {
    uint8_t *bytes;
    size_t capacity;
};

/* Keeps the content. After true, `bytes` is not NULL, even for a size of 0. */
bool pt_buffer_reserve(struct pt_buffer *buffer, size_t size);
void pt_buffer_release(struct pt_buffer *buffer);
