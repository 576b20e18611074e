/* Builds the protobuf packets of a Perfetto trace, and writes them in deflated batches. */
#pragma once

#include "viewer/output/file.h"

#include <zlib.h>

#define PT_FIELD_MAX (2 * PT_VARINT_MAX) /* a key and a number */

enum pt_wire_type {
    PT_WIRE_VARINT = 0,
    PT_WIRE_FIXED64 = 1,
    PT_WIRE_SIZED = 2,
};

struct pt_packets {
    struct pt_file *file;
    uint8_t *bytes; /* the batch so far */
    size_t size, capacity;
    z_stream deflater;
    uint8_t *deflated;
};

void pt_packets_init(struct pt_packets *packets, struct pt_file *file);

/* Writes the last batch, and releases the rest. */
void pt_packets_finish(struct pt_packets *packets);

/* The rare parts of the inline functions. */
void pt_packets_grow(struct pt_packets *packets, size_t more);
void pt_packets_close_long(struct pt_packets *packets, size_t start);

static inline uint8_t *pt_packets_key(struct pt_packets *packets, unsigned field,
                                      enum pt_wire_type type, size_t more)
{
    if (PT_UNLIKELY(packets->capacity - packets->size < PT_FIELD_MAX + more))
        pt_packets_grow(packets, PT_FIELD_MAX + more);
    return pt_put_varint(packets->bytes + packets->size, field << 3 | type);
}

static inline void pt_packets_number(struct pt_packets *packets, unsigned field, uint64_t number)
{
    uint8_t *out = pt_put_varint(pt_packets_key(packets, field, PT_WIRE_VARINT, 0), number);
    packets->size = (size_t)(out - packets->bytes);
}

void pt_packets_real(struct pt_packets *packets, unsigned field, double real);

/* Makes the text valid UTF-8. */
void pt_packets_text(struct pt_packets *packets, unsigned field, const char *text);

/* Starts a message within the current one. Give the result to pt_packets_close. */
static inline size_t pt_packets_open(struct pt_packets *packets, unsigned field)
{
    uint8_t *size = pt_packets_key(packets, field, PT_WIRE_SIZED, 0);
    return packets->size = (size_t)(size + 1 - packets->bytes);
}

static inline void pt_packets_close(struct pt_packets *packets, size_t start)
{
    if (PT_LIKELY(packets->size - start < 0x80))
        packets->bytes[start - 1] = (uint8_t)(packets->size - start);
    else
        pt_packets_close_long(packets, start);
}

/* The same for a whole packet. */
size_t pt_packets_begin(struct pt_packets *packets);
void pt_packets_end(struct pt_packets *packets, size_t start);
