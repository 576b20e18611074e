#include "format/base/array.h"

#include <stdlib.h>
#include <string.h>

#define CAPACITY_MIN 8

bool pt_array_enlarge(void *items_address, size_t *capacity, size_t count, size_t item_size)
{
    size_t larger = *capacity + *capacity / 2 + CAPACITY_MIN;
    if (larger < count)
        larger = count;
    /* The pointer has the caller's type, so it may be read and written only as bytes. */
    void *items;
    memcpy((void *)&items, items_address, sizeof items);
    items = reallocarray(items, larger, item_size);
    if (!items)
        return false;
    memcpy(items_address, (void *)&items, sizeof items);
    *capacity = larger;
    return true;
}

void *pt_array_extend(void *items, size_t count, size_t item_size)
{
    /* The capacity is the count rounded up to a power of two, so only then is the array full. */
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, item_size);
}

bool pt_buffer_reserve(struct pt_buffer *buffer, size_t size)
{
    size_t needed = size ? size : 1;
    return PT_ARRAY_RESERVE(buffer->bytes, buffer->capacity, needed);
}

void pt_buffer_release(struct pt_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct pt_buffer){0};
}
