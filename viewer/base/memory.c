#include "viewer/base/memory.h"

#include "format/base/array.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

void *pt_allocated(void *memory)
{
    static pthread_mutex_t exiting = PTHREAD_MUTEX_INITIALIZER;
    if (!memory) {
        /* Several workers may run out at once, and only one thread may call exit. */
        pthread_mutex_lock(&exiting);
        fputs("pytrace: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *pt_alloc(size_t count, size_t size)
{
    return pt_allocated(calloc(count ? count : 1, size));
}

void *pt_resize(void *memory, size_t count, size_t size)
{
    return pt_allocated(reallocarray(memory, count ? count : 1, size));
}

char *pt_strdup(const char *string)
{
    return pt_allocated(strdup(string));
}

char *pt_vformat(const char *format, va_list arguments)
{
    char *text;
    return pt_allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *pt_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = pt_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void *pt_grow(void *items, size_t count, size_t size)
{
    return pt_allocated(pt_array_extend(items, count, size));
}
