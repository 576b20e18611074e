#include "format/trace/encoder.h"

#include "format/trace/record.h"

#include <stdlib.h>

#define ZSTD_STATIC_LINKING_ONLY /* for ZSTD_c_literalCompressionMode */
#include <zstd.h>

#if ZSTD_VERSION_NUMBER < 10501
#define ZSTD_ps_enable ZSTD_lcm_huffman /* its name before zstd 1.5.1 */
#endif

/* Deltas are taken this many at a time, in a loop that the compiler vectorizes. */
#define BLOCK 64

/* Compiled into each of the callers, which differ in their instruction sets. */
#define VECTORIZED static inline __attribute__((always_inline))

struct output {
    uint8_t *bytes;
    size_t capacity;
    size_t used;
};

/* Pages of the columns that no chunk reaches are never touched, and cost nothing. */
struct pt_encoder {
    ZSTD_CCtx *zstd;
    struct output chunk, entries;
    uint32_t tags[PT_CHUNK_WORDS_MAX];
    uint8_t tags_column[PT_TAGS_COLUMN_MAX];
    uint8_t code_hints[1 << 16]; /* by a tag's hash, the code that it had last */
    uint8_t deltas[PT_CHUNK_WORDS_MAX];
    uint32_t long_deltas[PT_CHUNK_WORDS_MAX];
    uint64_t extras[PT_CHUNK_WORDS_MAX];
};

enum column {
    COLUMN_TAGS,
    COLUMN_DELTAS,
    COLUMN_OTHER,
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

static void tune_for(ZSTD_CCtx *zstd, enum column column)
{
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    if (column == COLUMN_TAGS) {
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, 7);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, 11);
    } else if (column == COLUMN_DELTAS) {
        /* Times are noise around a few values: Huffman coding pays, searching for matches not. */
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    }
}

/* Appends a zstd frame and gives its size. An empty column takes no bytes. */
static bool compress(ZSTD_CCtx *zstd, enum column column, const void *bytes, size_t size,
                     struct output *out, uint32_t *frame_size)
{
    *frame_size = 0;
    if (!size)
        return true;
    tune_for(zstd, column);
    size_t result =
        ZSTD_compress2(zstd, out->bytes + out->used, out->capacity - out->used, bytes, size);
    if (ZSTD_isError(result))
        return false;
    *frame_size = (uint32_t)result;
    out->used += result;
    return true;
}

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
        memcpy(encoder->tags_column + head->event_count,
               stack->frames + 1 + stack->depth - head->frame_count,
               head->frame_count * sizeof(uint32_t));
}

/* Splits off the tags, and returns how many payload words they claim. */
VECTORIZED size_t split_tags(const uint64_t *restrict words, size_t count, uint32_t *restrict tags)
{
    uint32_t payload = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t tag = (uint32_t)words[i];
        tags[i] = tag;
        payload += pt_tag_op(tag) == PT_OP_EXTENDED ? pt_tag_payload_words(tag) : 0;
    }
    return payload;
}

/* The usual block: time runs forwards from words[-1], and every delta fits a byte. */
VECTORIZED bool split_short_deltas(const uint64_t *restrict words, uint8_t *restrict deltas)
{
    uint32_t any_long = 0;
    for (ptrdiff_t i = 0; i < BLOCK; i++) {
        uint32_t delta = (uint32_t)(words[i] >> 32) - (uint32_t)(words[i - 1] >> 32);
        deltas[i] = (uint8_t)delta;
        any_long |= delta | (delta + 1);
    }
    return any_long <= PT_DELTA_ESCAPE;
}

VECTORIZED void split_times(struct pt_encoder *encoder, struct pt_chunk_head *head,
                            const uint64_t *words)
{
    size_t count = head->event_count, long_count = 0;
    uint32_t now = 0;
    for (size_t start = 0; start < count; start += BLOCK) {
        size_t end = count - start < BLOCK ? count : start + BLOCK;
        if (start && end - start == BLOCK && now == words[start - 1] >> 32 &&
            now <= words[end - 1] >> 32 &&
            split_short_deltas(words + start, encoder->deltas + start)) {
            now = (uint32_t)(words[end - 1] >> 32);
            continue;
        }
        for (size_t i = start; i < end; i++) {
            uint32_t time = (uint32_t)(words[i] >> 32);
            uint32_t delta = time > now ? time - now : 0;
            now += delta;
            encoder->deltas[i] = delta < PT_DELTA_ESCAPE ? (uint8_t)delta : PT_DELTA_ESCAPE;
            encoder->long_deltas[long_count] = delta;
            long_count += delta >= PT_DELTA_ESCAPE;
        }
    }
    head->span = now;
    head->long_delta_count = (uint32_t)long_count;
}

VECTORIZED void split(struct pt_encoder *encoder, struct pt_chunk_head *head, const uint64_t *words)
{
    head->payload_count = (uint32_t)split_tags(words, head->event_count, encoder->tags);
    split_times(encoder, head, words);
}

#ifdef __x86_64__
static __attribute__((target("avx2"))) void
split_with_avx2(struct pt_encoder *encoder, struct pt_chunk_head *head, const uint64_t *words)
{
    split(encoder, head, words);
}
#endif

static void split_columns(struct pt_encoder *encoder, struct pt_chunk_head *head,
                          const uint64_t *words)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        split_with_avx2(encoder, head, words);
        return;
    }
#endif
    split(encoder, head, words);
}

static inline uint16_t hash_of(uint32_t tag)
{
    return (uint16_t)(tag ^ tag >> 16);
}

/* zstd takes a third of the time on codes that it does on tags, and makes half the bytes. Returns
 * the column's size. */
static size_t code_tags(struct pt_encoder *encoder, const struct pt_chunk_head *head)
{
    uint32_t tag_of[PT_CODE_ESCAPE + 1];
    const uint32_t *tags = encoder->tags;
    size_t count = head->event_count;
    uint8_t *codes = encoder->tags_column, *hints = encoder->code_hints;
    uint8_t *literal = codes + count + head->frame_count * sizeof *tags;
    for (size_t code = 0; code <= PT_CODE_ESCAPE; code++)
        tag_of[code] = PT_NO_TAG;
    unsigned next_code = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t tag = tags[i];
        unsigned code = hints[hash_of(tag)];
        if (PT_UNLIKELY(tag_of[code] != tag)) {
            if (next_code < PT_CODE_ESCAPE)
                tag_of[hints[hash_of(tag)] = (uint8_t)next_code++] = tag;
            pt_put32(literal, tag);
            literal += sizeof tag;
            code = PT_CODE_ESCAPE;
        }
        codes[i] = (uint8_t)code;
    }
    return (size_t)(literal - codes);
}

/* The third column: the payload, then the long deltas. Returns its size. */
static size_t gather_extras(struct pt_encoder *encoder, const struct pt_chunk_head *head,
                            const uint64_t *words_end)
{
    for (size_t i = 0; i < head->payload_count; i++)
        encoder->extras[i] = *--words_end;
    size_t long_size = head->long_delta_count * sizeof(uint32_t);
    memcpy(encoder->extras + head->payload_count, encoder->long_deltas, long_size);
    return head->payload_count * sizeof(uint64_t) + long_size;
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
    split_columns(encoder, head, words);
    if (head->payload_count > word_count - count || head->span > PT_CHUNK_SPAN_MAX)
        return failure;
    size_t extras_size = gather_extras(encoder, head, words + word_count);
    size_t tags_size = code_tags(encoder, head);

    struct output *out = &encoder->chunk;
    ZSTD_CCtx *zstd = encoder->zstd;
    if (!begin_record(out, PT_CHUNK_HEAD_SIZE,
                      ZSTD_compressBound(tags_size) + ZSTD_compressBound(count) +
                          ZSTD_compressBound(extras_size)) ||
        !compress(zstd, COLUMN_TAGS, encoder->tags_column, tags_size, out, &head->tags_size) ||
        !compress(zstd, COLUMN_DELTAS, encoder->deltas, count, out, &head->deltas_size) ||
        !compress(zstd, COLUMN_OTHER, encoder->extras, extras_size, out, &head->extras_size))
        return failure;

    if (stack)
        pt_stack_follow(stack, encoder->tags, count, encoder->extras);
    put_head(out->bytes + PT_RECORD_FRAME_SIZE, head);
    return end_record(out, PT_RECORD_CHUNK, PT_CHUNK_HEAD_SIZE);
}

struct pt_encoded pt_encode_entries(struct pt_encoder *encoder, const uint8_t *entries, size_t size)
{
    struct output *out = &encoder->entries;
    uint32_t body_size;
    if (!size || size > PT_ENTRIES_MAX ||
        !begin_record(out, PT_ENTRIES_HEAD_SIZE, ZSTD_compressBound(size)) ||
        !compress(encoder->zstd, COLUMN_OTHER, entries, size, out, &body_size))
        return (struct pt_encoded){0};
    pt_put32(out->bytes + PT_RECORD_FRAME_SIZE, (uint32_t)size);
    return end_record(out, PT_RECORD_ENTRIES, PT_ENTRIES_HEAD_SIZE);
}
