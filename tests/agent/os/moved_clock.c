/* Preloaded, it hides the kernel's clock source if HIDE_COUNTER is set, and lets the program move
 * CLOCK_MONOTONIC forwards by the seconds in SKIPPED_SECONDS, as if it had waited. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (getenv("HIDE_COUNTER") && strstr(path, "clocksource")) {
        errno = ENOENT;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result =
        ((int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime"))(clock, now);
    const char *skipped = getenv("SKIPPED_SECONDS");
    if (skipped && clock == CLOCK_MONOTONIC)
        now->tv_sec += strtol(skipped, NULL, 10);
    return result;
}
