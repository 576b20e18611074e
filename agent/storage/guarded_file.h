/* A file that stays usable although the traced program may close its descriptor and reuse the
 * number. Failures set errno, and never raise a signal. Only one thread at a time may use a file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Zero-initialized, it is closed. */
struct pt_guarded_file {
    char *path;
    int fd;
    dev_t device;
    ino_t inode;
    uint64_t size;
    int access; /* O_RDWR or O_RDONLY */
};

/* Creates the file, which must not exist. It takes ownership of `path`, even on failure. A NULL
 * path, as from a failed allocation, fails with ENOMEM. */
bool pt_guarded_file_create(struct pt_guarded_file *file, char *path, mode_t mode);

/* These open an existing file, and treat `path` in the same way. */
bool pt_guarded_file_open(struct pt_guarded_file *file, char *path);
bool pt_guarded_file_open_to_read(struct pt_guarded_file *file, char *path);

/* Returns a descriptor that is verified to be this file's, reopening the file if necessary. On
 * failure it returns -1: ENOENT means that the file was deleted, and ESTALE that it was truncated
 * or replaced. */
int pt_guarded_file_descriptor(struct pt_guarded_file *file);

/* Appends all of the bytes or none. */
bool pt_guarded_file_append(struct pt_guarded_file *file, const void *bytes, size_t size);

/* Appends zeros whose disk space is reserved, and maps them shared. The file's size must be a whole
 * number of pages. NULL on failure. */
void *pt_guarded_file_append_mapped(struct pt_guarded_file *file, size_t size);

/* Brings up to 64 KiB of the zeros that were just appended into the page cache, by writing them
 * again. That costs less than reading each page in at its first fault. A failure does no harm. */
void pt_guarded_file_cache_zeros(const struct pt_guarded_file *file, uint64_t offset, size_t size);

/* Updates the path, if the file is now found under the same name in `directory`. */
void pt_guarded_file_follow(struct pt_guarded_file *file, const char *directory);

/* Closes the descriptor, if it is still ours. */
void pt_guarded_file_close(struct pt_guarded_file *file);

/* Deletes the file and closes it. */
void pt_guarded_file_remove(struct pt_guarded_file *file);
