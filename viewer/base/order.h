/* Sorting. */
#pragma once

#include <stdlib.h>

/* -1, 0 or 1, as qsort wants. */
#define PT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort, for an array that may be NULL while it is empty. */
static inline void pt_sort(void *items, size_t count, size_t size,
                           int (*compare)(const void *, const void *))
{
    if (count)
        qsort(items, count, size, compare);
}
