/* A buffered output file that appears whole or not at all.
 *
 * Writes return nothing: the first failure sets `error`, later writes are dropped, and
 * pt_output_file_finish reports it. "-" is stdout. A device or a FIFO is written in place. */
#pragma once

#include "format/base/bytes.h"

#define PT_OUTPUT_FILE_BUFFER_SIZE (256 << 10)

/* The public part of the file, which the inline functions need. */
struct pt_output_file {
    char *at, *end;
    int error; /* an errno, or 0 */
};

/* With `gzip` the content is one gzip member. On failure it says why and returns NULL. It refuses
 * to replace a trace. */
struct pt_output_file *pt_output_file_create(const char *path, bool gzip);

/* Puts the file in place, or says why not and returns false. Either way it frees the file. */
bool pt_output_file_finish(struct pt_output_file *file);

/* Frees the file, and leaves its path as it was. */
void pt_output_file_discard(struct pt_output_file *file);

void pt_output_file_write(struct pt_output_file *file, const void *bytes, size_t size);
void pt_output_file_print(struct pt_output_file *file, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Empties the buffer. */
void pt_output_file_drain(struct pt_output_file *file);

/* Room for `size` bytes, at most PT_OUTPUT_FILE_BUFFER_SIZE. Afterwards set `at` past those used.
 */
static inline char *pt_output_file_reserve(struct pt_output_file *file, size_t size)
{
    if (PT_UNLIKELY((size_t)(file->end - file->at) < size))
        pt_output_file_drain(file);
    return file->at;
}
