/* A file of ours inside a program that may close its descriptor and reuse the number.
 * Failures set errno, and none raises a signal. The caller serializes use of one file. */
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

/* Creates the file exclusively. Takes `path`, which was allocated or is NULL, in any case. */
bool pt_guarded_file_create(struct pt_guarded_file *file, char *path, mode_t mode);

/* Opens a file that exists. Takes `path` likewise. */
bool pt_guarded_file_open(struct pt_guarded_file *file, char *path);
bool pt_guarded_file_open_to_read(struct pt_guarded_file *file, char *path);

/* A descriptor that is checked to be this file's, reopened if need be; else -1.
 * ENOENT means that the file was deleted, and ESTALE that it was truncated or replaced. */
int pt_guarded_file_descriptor(struct pt_guarded_file *file);

/* Appends all of the bytes or none. */
bool pt_guarded_file_append(struct pt_guarded_file *file, const void *bytes, size_t size);

/* Appends zeros whose disk space is reserved, and maps them shared. The file's size must be a whole
 * number of pages. NULL on failure. */
void *pt_guarded_file_append_mapped(struct pt_guarded_file *file, size_t size);

/* Takes a new path, if the file is now found under its old name in `directory`. */
void pt_guarded_file_follow(struct pt_guarded_file *file, const char *directory);

/* Closes the descriptor, if it is still ours. */
void pt_guarded_file_close(struct pt_guarded_file *file);

/* Deletes the file and closes it. */
void pt_guarded_file_remove(struct pt_guarded_file *file);
