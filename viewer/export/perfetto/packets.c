#include "viewer/export/perfetto/packets.h"

#include "viewer/base/memory.h"
#include "viewer/export/perfetto/fields.h"

#define BATCH_SIZE (384 << 10)
#define DEFLATED_MAX (500 << 10) /* Perfetto's limit on a packet is 512 KB */
#define DEFLATE_LEVEL 3

void pt_packets_init(struct pt_packets *packets, struct pt_output_file *file)
{
    *packets = (struct pt_packets){file, .deflated = pt_alloc(DEFLATED_MAX, 1)};
    if (deflateInit(&packets->deflater, DEFLATE_LEVEL) != Z_OK)
        pt_allocated(NULL);
}

/* False if the result is too large for a packet. */
static bool write_deflated(struct pt_packets *packets)
{
    z_stream *deflater = &packets->deflater;
    deflateReset(deflater);
    deflater->next_in = packets->batch.bytes;
    deflater->avail_in = (unsigned)packets->batch.size;
    deflater->next_out = packets->deflated;
    deflater->avail_out = DEFLATED_MAX;
    if (deflate(deflater, Z_FINISH) != Z_STREAM_END)
        return false;
    uint8_t inner[PT_FIELD_MAX], outer[PT_FIELD_MAX];
    size_t size = deflater->total_out;
    size_t inner_size = (size_t)(pt_protobuf_put_heading(inner, PACKET_COMPRESSED, size) - inner);
    size_t outer_size =
        (size_t)(pt_protobuf_put_heading(outer, TRACE_PACKET, inner_size + size) - outer);
    pt_output_file_write(packets->file, outer, outer_size);
    pt_output_file_write(packets->file, inner, inner_size);
    pt_output_file_write(packets->file, packets->deflated, size);
    return true;
}

static void flush(struct pt_packets *packets)
{
    if (packets->batch.size && !write_deflated(packets))
        pt_output_file_write(packets->file, packets->batch.bytes, packets->batch.size);
    packets->batch.size = 0;
}

void pt_packets_finish(struct pt_packets *packets)
{
    flush(packets);
    deflateEnd(&packets->deflater);
    free(packets->deflated);
    free(packets->batch.bytes);
}

size_t pt_packets_begin(struct pt_packets *packets)
{
    return pt_protobuf_open(&packets->batch, TRACE_PACKET);
}

void pt_packets_end(struct pt_packets *packets, size_t start)
{
    pt_protobuf_close(&packets->batch, start);
    if (packets->batch.size >= BATCH_SIZE)
        flush(packets);
}
