#include "format/trace/encoder.h"

#include "format/trace/record.h"
#include "format/trace/repeats.h"

#include <stdlib.h>

#define ZSTD_STATIC_LINKING_ONLY /* for ZSTD_c_literalCompressionMode */
#include <zstd.h>

#if ZSTD_VERSION_NUMBER < 10501
/* Their names before zstd 1.5.1. */
#define ZSTD_ps_enable ZSTD_lcm_huffman
#define ZSTD_ps_disable ZSTD_lcm_uncompressed
#endif

/* An event adds at most a long delta and a bucket to the extras, which is less than a word. */
#define COLUMN_MAX (PT_CHUNK_WORDS_MAX * sizeof(uint64_t))
_Static_assert(PT_TAGS_COLUMN_MAX <= COLUMN_MAX, "the tags fit too");

struct output {
    uint8_t *bytes;
    size_t capacity;
    size_t used;
};

/* Pages of the columns that no chunk reaches are never touched, and cost nothing. */
struct pt_encoder {
    ZSTD_CCtx *zstd;
    struct output chunk, entries;
    struct pt_deltas deltas;
    struct pt_repeats repeats;
    uint8_t column[COLUMN_MAX]; /* the tags, and then the extras */
};

enum method {
    STORED,
    HUFFMAN_ONLY, /* for a column whose repeats have been taken out already */
    GENERAL,
    NAMES,
};

struct pt_encoder *pt_encoder_new(void)
{
    struct pt_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder)
        return NULL;
    encoder->zstd = ZSTD_createCCtx();
    if (encoder->zstd)
        return encoder;
    free(encoder);
    return NULL;
}

void pt_encoder_free(struct pt_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->zstd);
    free(encoder->chunk.bytes);
    free(encoder->entries.bytes);
    free(encoder);
}

/* Makes room for a record, and leaves the output at the start of its body. */
static bool begin_record(struct output *out, size_t head_size, size_t body_bound)
{
    out->used = PT_RECORD_FRAME_SIZE + head_size;
    size_t size = out->used + body_bound;
    if (size <= out->capacity)
        return true;
    free(out->bytes);
    out->bytes = malloc(size);
    out->capacity = out->bytes ? size : 0;
    return out->bytes;
}

static struct pt_encoded end_record(struct output *out, enum pt_record_type type, size_t head_size)
{
    size_t body_size = out->used - PT_RECORD_FRAME_SIZE - head_size;
    return (struct pt_encoded){out->bytes, pt_record_frame(out->bytes, type, head_size, body_size)};
}

static void choose_method(ZSTD_CCtx *zstd, enum method method)
{
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    if (method == NAMES) {
        /* A larger table gains under 2% on names, and a short run pays for touching its pages. */
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, 11);
    } else if (method != GENERAL) {
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode,
                               method == STORED ? ZSTD_ps_disable : ZSTD_ps_enable);
    }
}

/* Appends a zstd frame and gives its size. An empty column takes no bytes. */
static bool compress(ZSTD_CCtx *zstd, enum method method, const void *bytes, size_t size,
                     struct output *out, uint32_t *frame_size)
{
    *frame_size = 0;
    if (!size)
        return true;
    choose_method(zstd, method);
    size_t result =
        ZSTD_compress2(zstd, out->bytes + out->used, out->capacity - out->used, bytes, size);
    if (ZSTD_isError(result))
        return false;
    *frame_size = (uint32_t)result;
    out->used += result;
    return true;
}

/* Fills in what the head says of the stack, and starts the tags column with its frames. */
static void state_stack(struct pt_encoder *encoder, struct pt_chunk_head *head,
                        const struct pt_stack *stack)
{
    head->stack_id = stack ? stack->id : 0;
    head->depth = PT_DEPTH_UNKNOWN;
    head->frame_count = 0;
    if (!stack || stack->unknown)
        return;
    head->depth = stack->depth;
    head->frame_count = stack->depth < PT_CHUNK_FRAMES_MAX ? stack->depth : PT_CHUNK_FRAMES_MAX;
    if (head->frame_count)
        memcpy(encoder->column, stack->frames + 1 + stack->depth - head->frame_count,
               head->frame_count * sizeof(uint32_t));
}

/* Returns the column's size. */
static size_t make_tags_column(struct pt_encoder *encoder, const struct pt_chunk_head *head,
                               const uint64_t *words)
{
    uint8_t *sequences = encoder->column + head->frame_count * sizeof(uint32_t);
    return (size_t)(pt_repeats_encode(&encoder->repeats, &encoder->deltas, words, head->event_count,
                                      sequences) -
                    encoder->column);
}

/* Gathers the payload, the long deltas and the escaped buckets, and packs the residuals on the way.
 * Returns the column's size. */
static size_t make_extras_column(struct pt_encoder *encoder, const struct pt_chunk_head *head,
                                 const uint64_t *words_end)
{
    uint8_t *at = encoder->column;
    for (size_t i = 0; i < head->payload_count; i++, at += sizeof *words_end)
        pt_put64(at, *--words_end);
    at = mempcpy(at, encoder->deltas.long_deltas, head->long_delta_count * sizeof(uint32_t));
    return (size_t)(at - encoder->column) + pt_deltas_pack(&encoder->deltas, head->event_count, at);
}

/* Building a Huffman table takes as long as coding some thousand bytes. It does not pay for a
 * column that is a small part of its chunk. */
static enum method method_for(const struct pt_chunk_head *head, size_t size, enum method usual)
{
    return size < head->event_count / 32 ? STORED : usual;
}

static bool write_body(struct pt_encoder *encoder, struct pt_chunk_head *head,
                       const uint64_t *words, size_t word_count)
{
    const struct pt_deltas *deltas = &encoder->deltas;
    struct output *out = &encoder->chunk;
    ZSTD_CCtx *zstd = encoder->zstd;
    size_t tags_size = make_tags_column(encoder, head, words);
    size_t residuals_size = (head->event_count + 1) / 2;
    size_t extras_bound = head->payload_count * sizeof(uint64_t) +
                          head->long_delta_count * sizeof(uint32_t) + head->event_count;
    if (!begin_record(out, PT_CHUNK_HEAD_SIZE,
                      ZSTD_compressBound(tags_size) + ZSTD_compressBound(residuals_size) +
                          ZSTD_compressBound(extras_bound) + deltas->low_bits_size) ||
        !compress(zstd, method_for(head, tags_size, HUFFMAN_ONLY), encoder->column, tags_size, out,
                  &head->tags_size))
        return false;
    size_t extras_size = make_extras_column(encoder, head, words + word_count);
    if (!compress(zstd, HUFFMAN_ONLY, deltas->packed_residuals, residuals_size, out,
                  &head->deltas_size) ||
        !compress(zstd, method_for(head, extras_size, GENERAL), encoder->column, extras_size, out,
                  &head->extras_size))
        return false;
    memcpy(out->bytes + out->used, deltas->low_bits, deltas->low_bits_size);
    out->used += deltas->low_bits_size;
    return true;
}

static void put_head(uint8_t *at, const struct pt_chunk_head *head)
{
    pt_put32(at, head->thread);
    pt_put32(at + 4, head->tid);
    pt_put32(at + 8, head->sequence);
    pt_put32(at + 12, head->event_count);
    pt_put64(at + 16, head->start_ns);
    pt_put64(at + 24, head->start_unix_ns);
    pt_put64(at + 32, head->stack_id);
    pt_put32(at + 40, head->unit_ns);
    pt_put32(at + 44, head->span);
    pt_put32(at + 48, head->depth);
    pt_put32(at + 52, head->frame_count);
    pt_put32(at + 56, head->long_delta_count);
    pt_put32(at + 60, head->payload_count);
    pt_put32(at + 64, head->tags_size);
    pt_put32(at + 68, head->deltas_size);
    pt_put32(at + 72, head->extras_size);
}

struct pt_encoded pt_encode_chunk(struct pt_encoder *encoder, struct pt_chunk_head *head,
                                  const uint64_t *words, size_t word_count, struct pt_stack *stack)
{
    const struct pt_encoded failure = {0};
    size_t count = head->event_count;
    if (!count || count > word_count || word_count > PT_CHUNK_WORDS_MAX)
        return failure;

    state_stack(encoder, head, stack);
    pt_deltas_split(&encoder->deltas, words, count);
    head->payload_count = (uint32_t)encoder->deltas.payload_count;
    head->span = encoder->deltas.span;
    head->long_delta_count = (uint32_t)encoder->deltas.long_count;
    if (head->payload_count > word_count - count || head->span > PT_CHUNK_SPAN_MAX ||
        !write_body(encoder, head, words, word_count))
        return failure;

    const struct pt_slot_events events = {
        .words = words,
        .count = count,
        .word_count = word_count,
        .steps = encoder->deltas.steps,
        .repeats = encoder->repeats.long_ones,
        .repeat_count = encoder->repeats.long_count,
        .has_switch = encoder->deltas.has_switch,
    };
    if (stack)
        pt_stack_follow_slot(stack, &events);
    put_head(encoder->chunk.bytes + PT_RECORD_FRAME_SIZE, head);
    return end_record(&encoder->chunk, PT_RECORD_CHUNK, PT_CHUNK_HEAD_SIZE);
}

struct pt_encoded pt_encode_entries(struct pt_encoder *encoder, const uint8_t *entries, size_t size)
{
    struct output *out = &encoder->entries;
    uint32_t body_size;
    if (!size || size > PT_ENTRIES_MAX ||
        !begin_record(out, PT_ENTRIES_HEAD_SIZE, ZSTD_compressBound(size)) ||
        !compress(encoder->zstd, NAMES, entries, size, out, &body_size))
        return (struct pt_encoded){0};
    pt_put32(out->bytes + PT_RECORD_FRAME_SIZE, (uint32_t)size);
    return end_record(out, PT_RECORD_ENTRIES, PT_ENTRIES_HEAD_SIZE);
}
