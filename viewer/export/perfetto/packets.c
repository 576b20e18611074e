#include "viewer/export/perfetto/packets.h"

#include "viewer/base/memory.h"
#include "viewer/export/perfetto/fields.h"
#include "viewer/output/text.h"

#define BATCH_SIZE (384 << 10)
#define DEFLATED_MAX (500 << 10) /* Perfetto's limit on a packet is 512 KB */
#define DEFLATE_LEVEL 3

void pt_packets_init(struct pt_packets *packets, struct pt_file *file)
{
    *packets = (struct pt_packets){file, .deflated = pt_alloc(DEFLATED_MAX, 1)};
    if (deflateInit(&packets->deflater, DEFLATE_LEVEL) != Z_OK)
        pt_allocated(NULL);
}

static uint8_t *put_heading(uint8_t *out, unsigned field, size_t size)
{
    return pt_put_varint(pt_put_varint(out, field << 3 | PT_WIRE_SIZED), size);
}

/* False if the result is too large for a packet. */
static bool write_deflated(struct pt_packets *packets)
{
    z_stream *deflater = &packets->deflater;
    deflateReset(deflater);
    deflater->next_in = packets->bytes;
    deflater->avail_in = (unsigned)packets->size;
    deflater->next_out = packets->deflated;
    deflater->avail_out = DEFLATED_MAX;
    if (deflate(deflater, Z_FINISH) != Z_STREAM_END)
        return false;
    uint8_t inner[PT_FIELD_MAX], outer[PT_FIELD_MAX];
    size_t size = deflater->total_out;
    size_t inner_size = (size_t)(put_heading(inner, PACKET_COMPRESSED, size) - inner);
    size_t outer_size = (size_t)(put_heading(outer, TRACE_PACKET, inner_size + size) - outer);
    pt_file_write(packets->file, outer, outer_size);
    pt_file_write(packets->file, inner, inner_size);
    pt_file_write(packets->file, packets->deflated, size);
    return true;
}

static void flush(struct pt_packets *packets)
{
    if (packets->size && !write_deflated(packets))
        pt_file_write(packets->file, packets->bytes, packets->size);
    packets->size = 0;
}

void pt_packets_finish(struct pt_packets *packets)
{
    flush(packets);
    deflateEnd(&packets->deflater);
    free(packets->deflated);
    free(packets->bytes);
}

void pt_packets_grow(struct pt_packets *packets, size_t more)
{
    packets->capacity = 2 * (packets->size + more);
    packets->bytes = pt_resize(packets->bytes, packets->capacity, 1);
}

void pt_packets_close_long(struct pt_packets *packets, size_t start)
{
    uint8_t varint[PT_VARINT_MAX];
    size_t size = packets->size - start;
    size_t width = (size_t)(pt_put_varint(varint, size) - varint);
    if (packets->capacity - packets->size < width)
        pt_packets_grow(packets, width);
    memmove(packets->bytes + start - 1 + width, packets->bytes + start, size);
    memcpy(packets->bytes + start - 1, varint, width);
    packets->size += width - 1;
}

void pt_packets_real(struct pt_packets *packets, unsigned field, double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    uint8_t *out = pt_packets_key(packets, field, PT_WIRE_FIXED64, 0);
    pt_put64(out, bits);
    packets->size = (size_t)(out - packets->bytes) + sizeof bits;
}

void pt_packets_text(struct pt_packets *packets, unsigned field, const char *text)
{
    char *valid = pt_escape(text, PT_ESCAPE_UTF8);
    size_t size = strlen(valid);
    uint8_t *out = pt_put_varint(pt_packets_key(packets, field, PT_WIRE_SIZED, size), size);
    packets->size = (size_t)((uint8_t *)mempcpy(out, valid, size) - packets->bytes);
    free(valid);
}

size_t pt_packets_begin(struct pt_packets *packets)
{
    return pt_packets_open(packets, TRACE_PACKET);
}

void pt_packets_end(struct pt_packets *packets, size_t start)
{
    pt_packets_close(packets, start);
    if (packets->size >= BATCH_SIZE)
        flush(packets);
}
