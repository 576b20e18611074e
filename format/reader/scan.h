/* Finds the records of a trace file, stepping over damage, in time linear in the file's size. */
#pragma once

#include "format/reader/file.h"
#include "format/trace/chunk.h"
#include "format/trace/record.h"

struct pt_record {
    uint64_t offset;
    uint64_t size; /* frame, head and body */
    unsigned type, flags;
    uint32_t head_size, body_size;
    uint32_t body_checksum;
    uint8_t head[PT_CHUNK_HEAD_SIZE]; /* as much as the longest known head, padded with zeros */
};

enum pt_found {
    PT_FOUND_RECORD,  /* its head is checked, and its body lies within the file */
    PT_FOUND_GARBAGE, /* bytes that are no record; only the offset and size are set */
    PT_FOUND_CUT,     /* a record that the file ends within; only the same two are set */
    PT_FOUND_NOTHING, /* the file's end, or a failure to read: see the scan's status */
};

struct pt_scan {
    int fd;
    uint64_t offset, end;
    enum pt_read_status status;
    uint64_t window_offset;
    size_t window_size;
    uint8_t window[4096];
};

/* Whether it has the magic and the right checksum, whatever its version. */
bool pt_file_header_is_valid(const uint8_t header[PT_FILE_HEADER_SIZE]);

void pt_scan_start(struct pt_scan *scan, int fd, uint64_t offset, uint64_t end);
enum pt_found pt_scan_next(struct pt_scan *scan, struct pt_record *record);

/* Reads the frame and head at `bytes`, and leaves the record's offset alone. PT_FOUND_CUT if the
 * `size` bytes end within them. */
enum pt_found pt_record_parse(const uint8_t *bytes, size_t size, struct pt_record *record);

/* PT_READ_DAMAGED if the body fails its checksum. */
enum pt_read_status pt_record_load_body(int fd, const struct pt_record *record,
                                        struct pt_buffer *body);
