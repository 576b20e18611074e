#include "format/trace/record.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t pt_checksum(const void *bytes, size_t size)
{
    return (uint32_t)XXH64(bytes, size, 0);
}

void pt_file_header_encode(uint8_t out[PT_FILE_HEADER_SIZE])
{
    memcpy(out, PT_FILE_MAGIC, sizeof PT_FILE_MAGIC - 1);
    pt_put16(out + 8, PT_FORMAT_MAJOR);
    pt_put16(out + 10, PT_FORMAT_MINOR);
    pt_put32(out + 12, 0);
    pt_put32(out + 16, 0);
    pt_put32(out + 20, pt_checksum(out, 20));
}

size_t pt_record_frame(uint8_t *record, enum pt_record_type type, size_t head_size,
                       size_t body_size)
{
    memcpy(record, PT_RECORD_SYNC, sizeof PT_RECORD_SYNC - 1);
    pt_put16(record + 8, type);
    pt_put16(record + 10, 0);
    pt_put32(record + 12, (uint32_t)head_size);
    pt_put32(record + 16, (uint32_t)body_size);
    pt_put32(record + 20, pt_checksum(record + PT_RECORD_FRAME_SIZE + head_size, body_size));
    pt_put32(record + 4, pt_checksum(record + 8, PT_RECORD_FRAME_SIZE - 8 + head_size));
    return PT_RECORD_FRAME_SIZE + head_size + body_size;
}

void pt_end_encode(const struct pt_end *end, uint8_t out[PT_END_RECORD_SIZE])
{
    uint8_t *head = out + PT_RECORD_FRAME_SIZE;
    pt_put64(head, end->offset);
    pt_put64(head + 8, end->time_ns);
    pt_put64(head + 16, end->lost_events);
    pt_put64(head + 24, end->stopped_ns);
    pt_record_frame(out, PT_RECORD_END, PT_END_HEAD_SIZE, 0);
}
