#include "format/reader/live_file.h"

#include "format/trace/chunk.h"
#include "format/trace/part.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#define SLOT_SIZE_MIN 128
#define SLOT_SIZE_MAX 524288

enum pt_read_status pt_live_file_open(const char *directory, const char *trace_path, int *fd)
{
    const char *slash = strrchr(trace_path, '/');
    const char *stem = *directory && slash ? slash + 1 : trace_path;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s%.*s" PT_LIVE_SUFFIX, directory, *directory ? "/" : "",
                 (int)pt_stem_size(stem), stem) < (int)sizeof path)
        return pt_fd_open(path, fd);
    *fd = -1;
    errno = ENAMETOOLONG;
    return PT_READ_SYSTEM;
}

bool pt_live_header_is_valid(const uint8_t *header)
{
    uint32_t slot_size = pt_get32(header + PT_LIVE_HEADER_AT(slot_size));
    uint32_t unit_ns = pt_get32(header + PT_LIVE_HEADER_AT(unit_ns));
    uint64_t trailer_size = pt_get64(header + PT_LIVE_HEADER_AT(trailer_size));
    return !memcmp(header, PT_LIVE_MAGIC, sizeof PT_LIVE_MAGIC - 1) &&
           pt_checksum(header, PT_LIVE_HEADER_AT(checksum)) ==
               pt_get32(header + PT_LIVE_HEADER_AT(checksum)) &&
           pt_get16(header + PT_LIVE_HEADER_AT(major)) <= PT_FORMAT_MAJOR && slot_size % 8 == 0 &&
           slot_size >= SLOT_SIZE_MIN && slot_size <= SLOT_SIZE_MAX && unit_ns &&
           unit_ns <= PT_CHUNK_UNIT_MAX && trailer_size % 8 == 0 &&
           trailer_size < slot_size - sizeof(struct pt_live_slot);
}

bool pt_live_file_stated_size(const char *trace_path, uint64_t *size)
{
    uint8_t header[sizeof(struct pt_live_header)];
    int fd;
    if (pt_live_file_open("", trace_path, &fd))
        return false;
    bool valid = !pt_fd_read(fd, 0, header, sizeof header) && pt_live_header_is_valid(header);
    *size = valid ? pt_get64(header + PT_LIVE_HEADER_AT(trace_size)) : 0;
    pt_fd_close(fd);
    return true;
}
