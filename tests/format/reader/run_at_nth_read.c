/* Preloaded into the viewer: runs CHANGE_COMMAND just before its CHANGE_AT-th open or read. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count_step(void)
{
    static long steps;
    if (++steps != strtol(getenv("CHANGE_AT"), NULL, 10))
        return;
    unsetenv("LD_PRELOAD");
    if (system(getenv("CHANGE_COMMAND"))) /* NOLINT(cert-env33-c) */
        abort();
}

int open64(const char *file, int oflag, ...)
{
    count_step();
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, 0);
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    count_step();
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
