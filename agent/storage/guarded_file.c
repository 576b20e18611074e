#include "agent/storage/guarded_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NOCTTY)
#define CACHED_BLOCK_SIZE 4096
#define CACHED_BLOCKS_MAX 16

static char zeros[16384];

/* Moves a descriptor above the numbers that the program expects to get, but not so high that the
 * kernel must grow a large table for it. */
static int move_high(int fd)
{
    struct rlimit limit;
    rlim_t top = getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur > 1024 ? 1024 : limit.rlim_cur;
    int high = fcntl(fd, F_DUPFD_CLOEXEC, (int)(top - top / 8));
    if (high < 0 && fd > STDERR_FILENO)
        return fd;
    if (high < 0)
        high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return high;
}

static bool open_with(struct pt_guarded_file *file, char *path, int flags, mode_t mode)
{
    struct stat status;
    int fd = path ? open(path, OPEN_FLAGS | flags, mode) : -1;
    if (fd >= 0)
        fd = move_high(fd);
    if (fd < 0 || fstat(fd, &status)) {
        int cause = path ? errno : ENOMEM;
        if (fd >= 0)
            close(fd);
        free(path);
        *file = (struct pt_guarded_file){0};
        errno = cause;
        return false;
    }
    if ((flags & O_CREAT) && (status.st_mode & 0777) != mode)
        fchmod(fd, mode);
    *file = (struct pt_guarded_file){
        path, fd, status.st_dev, status.st_ino, (uint64_t)status.st_size, flags & O_ACCMODE};
    return true;
}

bool pt_guarded_file_create(struct pt_guarded_file *file, char *path, mode_t mode)
{
    return open_with(file, path, O_RDWR | O_CREAT | O_EXCL, mode);
}

bool pt_guarded_file_open(struct pt_guarded_file *file, char *path)
{
    return open_with(file, path, O_RDWR, 0);
}

bool pt_guarded_file_open_to_read(struct pt_guarded_file *file, char *path)
{
    return open_with(file, path, O_RDONLY, 0);
}

static bool is_same_file(const struct pt_guarded_file *file, const struct stat *status)
{
    return status->st_dev == file->device && status->st_ino == file->inode;
}

/* The size is compared too, because the program's own file can reuse a deleted file's inode number.
 */
static bool is_ours(const struct pt_guarded_file *file, int fd, struct stat *status)
{
    return !fstat(fd, status) && is_same_file(file, status) &&
           (uint64_t)status->st_size == file->size;
}

int pt_guarded_file_descriptor(struct pt_guarded_file *file)
{
    struct stat status;
    if (!is_ours(file, file->fd, &status)) {
        int fd = open(file->path, OPEN_FLAGS | file->access);
        if (fd < 0)
            return -1;
        if (!is_ours(file, fd, &status)) {
            close(fd);
            errno = ESTALE;
            return -1;
        }
        file->fd = move_high(fd);
    }
    if (status.st_nlink)
        return file->fd;
    errno = ENOENT;
    return -1;
}

/* Growing past RLIMIT_FSIZE would send the program SIGXFSZ. */
static int descriptor_for_growth(struct pt_guarded_file *file, size_t size)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && file->size + size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    return pt_guarded_file_descriptor(file);
}

static bool write_at(int fd, const char *bytes, size_t size, uint64_t offset)
{
    while (size) {
        ssize_t written = pwrite(fd, bytes, size, (off_t)offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written == 0)
            errno = EIO;
        if (written <= 0)
            return false;
        bytes += written;
        offset += (uint64_t)written;
        size -= (size_t)written;
    }
    return true;
}

static void undo_growth(const struct pt_guarded_file *file)
{
    int cause = errno;
    while (ftruncate(file->fd, (off_t)file->size) && errno == EINTR)
        continue;
    errno = cause;
}

bool pt_guarded_file_append(struct pt_guarded_file *file, const void *bytes, size_t size)
{
    int fd = descriptor_for_growth(file, size);
    if (fd < 0)
        return false;
    if (!write_at(fd, bytes, size, file->size)) {
        undo_growth(file);
        return false;
    }
    file->size += size;
    return true;
}

/* A store into a hole on a full disk would be SIGBUS. */
static bool reserve(int fd, uint64_t offset, size_t size)
{
    if (!fallocate(fd, 0, (off_t)offset, (off_t)size))
        return true;
    if (errno == ENOSPC || errno == EDQUOT)
        return false;
    for (size_t done = 0; done < size; done += sizeof zeros)
        if (!write_at(fd, zeros, size - done < sizeof zeros ? size - done : sizeof zeros,
                      offset + done))
            return false;
    /* A network file system only reports a full disk when the data reaches it. */
    return !fdatasync(fd) || errno == EINVAL;
}

void *pt_guarded_file_append_mapped(struct pt_guarded_file *file, size_t size)
{
    int fd = descriptor_for_growth(file, size);
    if (fd < 0)
        return NULL;
    void *memory = MAP_FAILED;
    if (reserve(fd, file->size, size))
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)file->size);
    if (memory == MAP_FAILED) {
        undo_growth(file);
        return NULL;
    }
    /* Reading ahead would only zero pages that a short run never reaches. */
    madvise(memory, size, MADV_RANDOM);
    file->size += size;
    return memory;
}

void pt_guarded_file_cache_zeros(const struct pt_guarded_file *file, uint64_t offset, size_t size)
{
    struct iovec blocks[CACHED_BLOCKS_MAX];
    int count = 0;
    for (; count < CACHED_BLOCKS_MAX && size >= CACHED_BLOCK_SIZE; size -= CACHED_BLOCK_SIZE)
        blocks[count++] = (struct iovec){zeros, CACHED_BLOCK_SIZE};
    (void)!pwritev(file->fd, blocks, count, (off_t)offset);
}

/* Another thread may fork at any moment, and the child then closes its copy of the file. So a path
 * must leave the structure before it is freed, or the child would free it again. */
static char *exchange_path(struct pt_guarded_file *file, char *path)
{
    return __atomic_exchange_n(&file->path, path, __ATOMIC_SEQ_CST);
}

void pt_guarded_file_follow(struct pt_guarded_file *file, const char *directory)
{
    char *path;
    struct stat status;
    if (!file->path || asprintf(&path, "%s%s", directory, strrchr(file->path, '/')) < 0)
        return;
    if (!lstat(path, &status) && is_same_file(file, &status))
        path = exchange_path(file, path);
    free(path);
}

/* Closes the file, and returns its path for the caller to free. */
static char *close_and_take_path(struct pt_guarded_file *file)
{
    struct stat status;
    /* The size is not compared: in a forked child, the parent may have changed it. */
    if (file->path && !fstat(file->fd, &status) && is_same_file(file, &status))
        close(file->fd);
    char *path = exchange_path(file, NULL);
    *file = (struct pt_guarded_file){0};
    return path;
}

void pt_guarded_file_close(struct pt_guarded_file *file)
{
    free(close_and_take_path(file));
}

void pt_guarded_file_remove(struct pt_guarded_file *file)
{
    int saved_errno = errno;
    /* The file is closed first, because NFS would keep an open file under another name. */
    char *path = close_and_take_path(file);
    if (path)
        unlink(path);
    free(path);
    errno = saved_errno;
}
