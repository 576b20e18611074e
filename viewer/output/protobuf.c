#include "viewer/output/protobuf.h"

#include "viewer/base/memory.h"
#include "viewer/output/text.h"

void pt_protobuf_grow(struct pt_protobuf *message, size_t more)
{
    message->capacity = 2 * (message->size + more);
    message->bytes = pt_resize(message->bytes, message->capacity, 1);
}

void pt_protobuf_close_long(struct pt_protobuf *message, size_t start)
{
    uint8_t varint[PT_VARINT_MAX];
    size_t size = message->size - start;
    size_t width = (size_t)(pt_put_varint(varint, size) - varint);
    if (message->capacity - message->size < width)
        pt_protobuf_grow(message, width);
    memmove(message->bytes + start - 1 + width, message->bytes + start, size);
    memcpy(message->bytes + start - 1, varint, width);
    message->size += width - 1;
}

void pt_protobuf_real(struct pt_protobuf *message, unsigned field, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint8_t *out = pt_protobuf_key(message, field, PT_WIRE_FIXED64, 0);
    pt_put64(out, bits);
    message->size = (size_t)(out - message->bytes) + sizeof bits;
}

void pt_protobuf_text(struct pt_protobuf *message, unsigned field, const char *text)
{
    char *valid = pt_escape(text, PT_ESCAPE_UTF8);
    size_t size = strlen(valid);
    uint8_t *out = pt_put_varint(pt_protobuf_key(message, field, PT_WIRE_SIZED, size), size);
    message->size = (size_t)((uint8_t *)mempcpy(out, valid, size) - message->bytes);
    free(valid);
}
