/* Sorting. */
#pragma once

#include "format/base/bytes.h"

#include <stdlib.h>

/* qsort, for an array that may be NULL while it is empty. */
static inline void pt_sort(void *items, size_t count, size_t size,
                           int (*compare)(const void *, const void *))
{
    if (count)
        qsort(items, count, size, compare);
}
