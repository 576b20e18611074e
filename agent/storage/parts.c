#include "agent/storage/parts.h"

#include "agent/storage/directory.h"
#include "format/trace/part.h"

#include <errno.h>

#define PARTS_PER_LIMIT 64
#define PART_SIZE_MAX (8u << 20)
#define TRIES 3

static bool is_full(const struct pt_parts *parts)
{
    uint64_t size = parts->current.size;
    return size >= PART_SIZE_MAX || size >= parts->keep_last / PARTS_PER_LIMIT;
}

static bool begin_part(struct pt_parts *parts, const char *trace_path)
{
    uint8_t header[PT_FILE_HEADER_SIZE];
    pt_file_header_encode(header);
    pt_guarded_file_close(&parts->current);
    if (!pt_guarded_file_create(&parts->current, pt_part_path(trace_path, parts->count),
                                pt_directory_file_mode()))
        return false;
    if (!pt_guarded_file_append(&parts->current, header, sizeof header)) {
        pt_guarded_file_remove(&parts->current);
        return false;
    }
    parts->count++;
    return true;
}

bool pt_parts_append(struct pt_parts *parts, const char *trace_path, const void *record,
                     size_t size)
{
    bool is_due = !parts->current.path || is_full(parts);
    /* Another process may have deleted the current part while this one was idle. */
    for (int i = 0; i < TRIES; i++, is_due = true) {
        if ((!is_due || begin_part(parts, trace_path)) &&
            pt_guarded_file_append(&parts->current, record, size))
            return true;
        if (errno != ENOENT)
            break;
    }
    return false;
}
