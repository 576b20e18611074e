#include "format/reader/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum pt_read_status pt_fd_open(const char *path, int *fd)
{
    /* Opening a device can have effects of its own, so look first. */
    struct stat file;
    *fd = -1;
    if (stat(path, &file))
        return PT_READ_SYSTEM;
    if (S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return PT_READ_SYSTEM;
    }
    if (!S_ISREG(file.st_mode))
        return PT_READ_FOREIGN;
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return *fd < 0 ? PT_READ_SYSTEM : PT_READ_OK;
}

void pt_fd_close(int fd)
{
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
}

enum pt_read_status pt_fd_size(int fd, uint64_t *size)
{
    struct stat file;
    if (fstat(fd, &file))
        return PT_READ_SYSTEM;
    *size = (uint64_t)file.st_size;
    return PT_READ_OK;
}

enum pt_read_status pt_fd_read(int fd, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (uint8_t *)bytes + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (!got)
            return PT_READ_DAMAGED;
        else if (errno != EINTR)
            return PT_READ_SYSTEM;
    }
    return PT_READ_OK;
}

enum pt_read_status pt_fd_load(int fd, uint64_t offset, struct pt_buffer *buffer, size_t size)
{
    if (!pt_buffer_reserve(buffer, size))
        return PT_READ_NO_MEMORY;
    return pt_fd_read(fd, offset, buffer->bytes, size);
}
