/* Reads a small file into memory. */
#pragma once

#include <stddef.h>

/* Returns the content and then a NUL, for the caller to free. It reads until the end, so it suits
 * pipes and /proc too. NULL sets errno, which is EFBIG for more than `size_max` bytes. */
char *pt_file_read_whole(const char *path, size_t size_max, size_t *size);
