/* Allocation that never returns NULL: without memory the program says so and exits with 1. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

/* Returns `memory`, which another allocator gave, or exits if it is NULL. */
void *pt_allocated(void *memory) __attribute__((returns_nonnull));

/* Zeroed. */
void *pt_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *pt_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

char *pt_strdup(const char *string) __attribute__((returns_nonnull));
char *pt_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *pt_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* Makes room for one more item in an array of `count`, which only this function has grown. */
void *pt_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* The new last item of such an array, to be assigned to. Pointers into the array go stale. */
#define PT_APPEND(items, count)                                                                    \
    (*((items) = pt_grow((items), (count), sizeof(__typeof__(*(items)))), &(items)[(count)++]))
