#include "format/reader/decoder.h"

#include "format/reader/chunk_head.h"
#include "format/reader/columns_v1.h"
#include "format/reader/parts.h"

#include <stdlib.h>

struct pt_decoder {
    ZSTD_DCtx *zstd;
    int fd;
    uint64_t image_serial, part_plus_one; /* which file `fd` is */
    struct pt_buffer record;
    struct pt_columns columns;
};

struct pt_decoder *pt_decoder_new(void)
{
    /* Not zeroed: pages of the columns that no chunk reaches then cost nothing. */
    struct pt_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->fd = -1;
    decoder->image_serial = 0;
    decoder->record = (struct pt_buffer){0};
    decoder->zstd = ZSTD_createDCtx();
    if (decoder->zstd)
        return decoder;
    free(decoder);
    return NULL;
}

void pt_decoder_free(struct pt_decoder *decoder)
{
    if (!decoder)
        return;
    pt_fd_close(decoder->fd);
    pt_buffer_release(&decoder->record);
    ZSTD_freeDCtx(decoder->zstd);
    free(decoder);
}

static enum pt_read_status read_record(struct pt_decoder *decoder, const struct pt_image *image,
                                       const struct pt_chunk_ref *ref, const uint8_t **bytes)
{
    if (ref->location & PT_LOCATION_LIVE) {
        *bytes = image->live.records.bytes + (ref->location & ~PT_LOCATION_LIVE);
        return PT_READ_OK;
    }
    enum pt_read_status status = PT_READ_OK;
    uint64_t part_plus_one = pt_location_part_plus_one(image, ref->location);
    if (decoder->fd < 0 || decoder->image_serial != image->serial ||
        decoder->part_plus_one != part_plus_one) {
        pt_fd_close(decoder->fd);
        decoder->image_serial = image->serial;
        decoder->part_plus_one = part_plus_one;
        status = part_plus_one ? pt_part_open(image->path, part_plus_one - 1, &decoder->fd)
                               : pt_fd_open(image->path, &decoder->fd);
    }
    if (!status)
        status =
            pt_fd_load(decoder->fd, pt_location_offset(ref->location), &decoder->record, ref->size);
    *bytes = decoder->record.bytes;
    return status;
}

/* The file may have been replaced since it was indexed. */
static bool matches_index(const struct pt_chunk_head *head, const struct pt_chunk_ref *ref)
{
    return head->sequence == ref->sequence && head->event_count == ref->event_count &&
           head->start_ns == ref->start_ns && pt_chunk_end_ns(head) == ref->end_ns &&
           (head->depth == head->frame_count) == ref->whole_stack;
}

static bool frames_are_valid(const uint32_t *frames, size_t count)
{
    uint32_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong |= frames[i] ^ PT_OP_OPEN;
    return !pt_tag_op(wrong);
}

/* No branches, so that the compiler vectorizes it. */
static bool tags_are_valid(const uint32_t *tags, size_t count, uint32_t payload_count)
{
    uint32_t carries = 0, words = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t op = pt_tag_op(tags[i]);
        carries |= op + 1; /* only the invalid op carries out of its field */
        words += pt_tag_payload_words(tags[i]) & -(uint32_t)(op == PT_OP_EXTENDED);
    }
    return !(carries >> PT_OP_BITS) && words == payload_count;
}

static bool decode_body(struct pt_decoder *decoder, const struct pt_record *record,
                        const uint8_t *body, struct pt_chunk *chunk)
{
    struct pt_columns *columns = &decoder->columns;
    const struct pt_chunk_head *head = &chunk->head;
    chunk->frames = columns->tags;
    chunk->tags = columns->tags + head->frame_count;
    chunk->times = columns->times;
    chunk->payload = columns->extras;
    bool decoded = record->type == PT_RECORD_CHUNK_V1
                       ? pt_columns_decode_v1(columns, decoder->zstd, head, body)
                       : pt_columns_decode(columns, decoder->zstd, head, body, record->body_size);
    return decoded && frames_are_valid(chunk->frames, head->frame_count) &&
           tags_are_valid(chunk->tags, head->event_count, head->payload_count);
}

enum pt_read_status pt_decoder_load(struct pt_decoder *decoder, const struct pt_image *image,
                                    const struct pt_chunk_ref *ref, struct pt_chunk *chunk)
{
    const uint8_t *bytes;
    struct pt_record record;
    enum pt_read_status status = read_record(decoder, image, ref, &bytes);
    if (status)
        return status;
    if (pt_record_parse(bytes, ref->size, &record) != PT_FOUND_RECORD || record.size != ref->size ||
        !pt_chunk_head_parse(&record, &chunk->head) || !matches_index(&chunk->head, ref))
        return PT_READ_DAMAGED;
    const uint8_t *body = bytes + PT_RECORD_FRAME_SIZE + record.head_size;
    if (pt_checksum(body, record.body_size) != record.body_checksum ||
        !decode_body(decoder, &record, body, chunk))
        return PT_READ_DAMAGED;
    return PT_READ_OK;
}
