#include "format/reader/scan.h"

#define SYNC_SIZE (sizeof PT_RECORD_SYNC - 1)
#define FRAME_AND_HEAD_MAX (PT_RECORD_FRAME_SIZE + PT_RECORD_HEAD_MAX)

static size_t smaller(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

bool pt_file_header_is_valid(const uint8_t header[PT_FILE_HEADER_SIZE])
{
    return !memcmp(header, PT_FILE_MAGIC, sizeof PT_FILE_MAGIC - 1) &&
           pt_checksum(header, 20) == pt_get32(header + 20);
}

enum pt_found pt_record_parse(const uint8_t *bytes, size_t size, struct pt_record *record)
{
    if (memcmp(bytes, PT_RECORD_SYNC, smaller(size, SYNC_SIZE)) != 0)
        return PT_FOUND_GARBAGE;
    if (size < PT_RECORD_FRAME_SIZE)
        return PT_FOUND_CUT;
    record->type = pt_get16(bytes + 8);
    record->flags = pt_get16(bytes + 10);
    record->head_size = pt_get32(bytes + 12);
    record->body_size = pt_get32(bytes + 16);
    record->body_checksum = pt_get32(bytes + 20);
    if (record->head_size > PT_RECORD_HEAD_MAX || record->body_size > PT_RECORD_BODY_MAX)
        return PT_FOUND_GARBAGE;
    size_t body_offset = PT_RECORD_FRAME_SIZE + record->head_size;
    if (size < body_offset)
        return PT_FOUND_CUT;
    if (pt_checksum(bytes + 8, body_offset - 8) != pt_get32(bytes + 4))
        return PT_FOUND_GARBAGE;
    record->size = body_offset + record->body_size;
    memset(record->head, 0, sizeof record->head);
    memcpy(record->head, bytes + PT_RECORD_FRAME_SIZE,
           smaller(record->head_size, sizeof record->head));
    return PT_FOUND_RECORD;
}

enum pt_read_status pt_record_load_body(int fd, const struct pt_record *record,
                                        struct pt_buffer *body)
{
    uint64_t offset = record->offset + PT_RECORD_FRAME_SIZE + record->head_size;
    enum pt_read_status status = pt_fd_load(fd, offset, body, record->body_size);
    if (!status && pt_checksum(body->bytes, record->body_size) != record->body_checksum)
        return PT_READ_DAMAGED;
    return status;
}

void pt_scan_start(struct pt_scan *scan, int fd, uint64_t offset, uint64_t end)
{
    scan->fd = fd;
    scan->offset = offset;
    scan->end = end;
    scan->status = PT_READ_OK;
    scan->window_offset = 0;
    scan->window_size = 0;
}

/* The bytes at `offset`: enough for any frame and head, or all that are left. NULL on failure. */
static const uint8_t *peek(struct pt_scan *scan, uint64_t offset, size_t *size)
{
    uint64_t left = scan->end - offset;
    if (offset < scan->window_offset ||
        offset + smaller(left, FRAME_AND_HEAD_MAX) > scan->window_offset + scan->window_size) {
        scan->window_offset = offset;
        scan->window_size = smaller(left, sizeof scan->window);
        scan->status = pt_fd_read(scan->fd, offset, scan->window, scan->window_size);
    }
    *size = (size_t)(scan->window_offset + scan->window_size - offset);
    return scan->status ? NULL : scan->window + (offset - scan->window_offset);
}

static enum pt_found parse_at(struct pt_scan *scan, uint64_t offset, struct pt_record *record)
{
    size_t size;
    const uint8_t *bytes = offset < scan->end && !scan->status ? peek(scan, offset, &size) : NULL;
    record->offset = offset;
    return bytes ? pt_record_parse(bytes, size, record) : PT_FOUND_NOTHING;
}

/* The first offset from `offset` on that starts a valid head, or `limit`. */
static uint64_t find_record(struct pt_scan *scan, uint64_t offset, uint64_t limit)
{
    while (offset < limit && !scan->status) {
        size_t size;
        struct pt_record record;
        const uint8_t *bytes = peek(scan, offset, &size);
        const uint8_t *mark = bytes ? memchr(bytes, (uint8_t)PT_RECORD_SYNC[0], size) : NULL;
        offset += mark ? (size_t)(mark - bytes) : size;
        if (!mark || offset >= limit)
            continue;
        if (parse_at(scan, offset, &record) == PT_FOUND_RECORD)
            return offset;
        offset++;
    }
    return limit;
}

static bool is_boundary(struct pt_scan *scan, uint64_t offset)
{
    struct pt_record next;
    return offset == scan->end || parse_at(scan, offset, &next) == PT_FOUND_RECORD;
}

enum pt_found pt_scan_next(struct pt_scan *scan, struct pt_record *record)
{
    uint64_t start = scan->offset;
    enum pt_found found = parse_at(scan, start, record);
    if (found == PT_FOUND_NOTHING)
        return found;
    if (found == PT_FOUND_RECORD && record->size > scan->end - start)
        found = PT_FOUND_CUT;

    uint64_t end = found == PT_FOUND_RECORD ? start + record->size : scan->end;
    /* A record that lost some of its bytes must not hide the ones that moved up into it. */
    scan->offset = found == PT_FOUND_RECORD && is_boundary(scan, end)
                       ? end
                       : find_record(scan, start + 1, end);
    record->size = scan->offset - start;
    if (scan->status)
        return PT_FOUND_NOTHING;
    return scan->offset < end ? PT_FOUND_GARBAGE : found;
}
