/* Encodes protobuf messages into a buffer that grows as needed. */
#pragma once

#include "format/base/bytes.h"

#define PT_FIELD_MAX (2 * PT_VARINT_MAX) /* a key and a number */

enum pt_wire_type {
    PT_WIRE_VARINT = 0,
    PT_WIRE_FIXED64 = 1,
    PT_WIRE_SIZED = 2,
};

/* Zero-initialized, it is empty. While no nested message is open, the caller may take the bytes and
 * set `size` to 0. The caller frees `bytes`. */
struct pt_protobuf {
    uint8_t *bytes;
    size_t size, capacity;
};

/* Writes the key and the size of a field whose content follows, and returns the byte after them. */
static inline uint8_t *pt_protobuf_put_heading(uint8_t *out, unsigned field, size_t size)
{
    return pt_put_varint(pt_put_varint(out, field << 3 | PT_WIRE_SIZED), size);
}

/* The rare parts of the inline functions. */
void pt_protobuf_grow(struct pt_protobuf *message, size_t more);
void pt_protobuf_close_long(struct pt_protobuf *message, size_t start);

static inline uint8_t *pt_protobuf_key(struct pt_protobuf *message, unsigned field,
                                       enum pt_wire_type type, size_t more)
{
    if (PT_UNLIKELY(message->capacity - message->size < PT_FIELD_MAX + more))
        pt_protobuf_grow(message, PT_FIELD_MAX + more);
    return pt_put_varint(message->bytes + message->size, field << 3 | type);
}

static inline void pt_protobuf_number(struct pt_protobuf *message, unsigned field, uint64_t number)
{
    uint8_t *out = pt_put_varint(pt_protobuf_key(message, field, PT_WIRE_VARINT, 0), number);
    message->size = (size_t)(out - message->bytes);
}

void pt_protobuf_real(struct pt_protobuf *message, unsigned field, double real);

/* Makes the text valid UTF-8. */
void pt_protobuf_text(struct pt_protobuf *message, unsigned field, const char *text);

/* Starts a message within the current one. Give the result to pt_protobuf_close. */
static inline size_t pt_protobuf_open(struct pt_protobuf *message, unsigned field)
{
    uint8_t *size = pt_protobuf_key(message, field, PT_WIRE_SIZED, 0);
    return message->size = (size_t)(size + 1 - message->bytes);
}

static inline void pt_protobuf_close(struct pt_protobuf *message, size_t start)
{
    if (PT_LIKELY(message->size - start < 0x80))
        message->bytes[start - 1] = (uint8_t)(message->size - start);
    else
        pt_protobuf_close_long(message, start);
}
