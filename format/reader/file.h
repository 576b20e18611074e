/* Reads from a path that may change meanwhile, or may not be a regular file. */
#pragma once

#include "format/base/array.h"
#include "format/reader/status.h"

/* Never blocks: a FIFO, a socket or a device is PT_READ_FOREIGN. *fd is -1 after a failure. */
enum pt_read_status pt_fd_open(const char *path, int *fd);

/* Does nothing for -1, and keeps errno. */
void pt_fd_close(int fd);

enum pt_read_status pt_fd_size(int fd, uint64_t *size);

/* Reads exactly `size` bytes. PT_READ_DAMAGED if the file ends before them. */
enum pt_read_status pt_fd_read(int fd, uint64_t offset, void *bytes, size_t size);

/* The same, into a buffer that grows as needed. */
enum pt_read_status pt_fd_load(int fd, uint64_t offset, struct pt_buffer *buffer, size_t size);
