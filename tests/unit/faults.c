#include "tests/unit/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

struct faults faults = {.until_failure = -1};

/* The linker's --wrap gives each pair its reserved names. */
#define WRAP(result, name, ...)                                                                    \
    result real_##name(__VA_ARGS__) __asm__("__real_" #name);                                      \
    result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                      \
    result wrap_##name(__VA_ARGS__)

static bool fails(enum fault_kind kind)
{
    if (kind != faults.kind || (faults.until_failure-- && !(faults.lasting && faults.has_failed)))
        return false;
    errno = kind == FAULT_WRITE ? ENOSPC : ENOMEM;
    faults.has_failed = true;
    return true;
}

static void *counted(void *block)
{
    faults.outstanding += block != NULL;
    return block;
}

WRAP(void *, malloc, size_t size)
{
    return fails(FAULT_ALLOCATION) ? NULL : counted(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails(FAULT_ALLOCATION) ? NULL : counted(real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (!block)
        return wrap_malloc(size);
    return fails(FAULT_ALLOCATION) ? NULL : real_realloc(block, size);
}

WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
    return wrap_realloc(block, count * size);
}

WRAP(char *, strdup, const char *string)
{
    return fails(FAULT_ALLOCATION) ? NULL : counted(real_strdup(string));
}

WRAP(char *, strndup, const char *string, size_t size)
{
    return fails(FAULT_ALLOCATION) ? NULL : counted(real_strndup(string, size));
}

static int print(char **text, const char *format, va_list arguments)
{
    int size = fails(FAULT_ALLOCATION) ? -1 : vasprintf(text, format, arguments);
    faults.outstanding += size >= 0;
    return size;
}

WRAP(int, asprintf, char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = print(text, format, arguments);
    va_end(arguments);
    return size;
}

/* What _FORTIFY_SOURCE makes of it. */
WRAP(int, __asprintf_chk, char **text, int level, const char *format, ...)
{
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    int size = print(text, format, arguments);
    va_end(arguments);
    return size;
}

WRAP(void, free, void *block)
{
    faults.outstanding -= block != NULL;
    real_free(block);
}

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fails(FAULT_MAPPING) ? MAP_FAILED
                                : real_mmap64(address, size, protection, flags, fd, offset);
}

WRAP(int, open64, const char *path, int flags, mode_t mode)
{
    return flags & O_CREAT && fails(FAULT_WRITE) ? -1 : real_open64(path, flags, mode);
}

WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t size, off_t offset)
{
    if (faults.kind == FAULT_WRITE && faults.until_failure == 1)
        size -= size / 2;
    return fails(FAULT_WRITE) ? -1 : real_pwrite64(fd, bytes, size, offset);
}

WRAP(int, fallocate64, int fd, int mode, off_t offset, off_t size)
{
    return fails(FAULT_WRITE) ? -1 : real_fallocate64(fd, mode, offset, size);
}
