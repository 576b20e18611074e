#include "format/base/file.h"

#include "format/base/array.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define READ_SIZE_MIN 4096

/* Returns an errno value, or 0. */
static int read_to_end(int fd, struct pt_buffer *content, size_t size_max, size_t *size)
{
    for (*size = 0; *size <= size_max;) {
        if (!pt_buffer_reserve(content, *size + READ_SIZE_MIN))
            return ENOMEM;
        ssize_t got = read(fd, content->bytes + *size, content->capacity - *size);
        if (!got) {
            content->bytes[*size] = 0;
            return 0;
        }
        if (got > 0)
            *size += (size_t)got;
        else if (errno != EINTR)
            return errno;
    }
    return EFBIG;
}

char *pt_file_read_whole(const char *path, size_t size_max, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return NULL;
    struct pt_buffer content = {0};
    int error = read_to_end(fd, &content, size_max, size);
    close(fd);
    if (error) {
        pt_buffer_release(&content);
        errno = error;
    }
    return (char *)content.bytes;
}
