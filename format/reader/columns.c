#include "format/reader/columns.h"

static bool counts_are_valid(const struct pt_chunk_head *head)
{
    uint32_t frames_max = head->depth == PT_DEPTH_UNKNOWN ? 0 : head->depth;
    return head->event_count &&
           (uint64_t)head->event_count + head->payload_count <= PT_CHUNK_WORDS_MAX &&
           head->long_delta_count <= head->event_count && head->frame_count <= frames_max &&
           head->frame_count <= PT_CHUNK_FRAMES_MAX;
}

static bool times_are_valid(const struct pt_chunk_head *head)
{
    return head->unit_ns && head->unit_ns <= PT_CHUNK_UNIT_MAX && head->span <= PT_CHUNK_SPAN_MAX &&
           head->start_ns < PT_TIME_LIMIT && pt_chunk_end_ns(head) < PT_TIME_LIMIT;
}

bool pt_chunk_head_parse(const struct pt_record *record, struct pt_chunk_head *head)
{
    const uint8_t *at = record->head;
    *head = (struct pt_chunk_head){
        .thread = pt_get32(at),
        .tid = pt_get32(at + 4),
        .sequence = pt_get32(at + 8),
        .event_count = pt_get32(at + 12),
        .start_ns = pt_get64(at + 16),
        .start_unix_ns = pt_get64(at + 24),
        .stack_id = pt_get64(at + 32),
        .unit_ns = pt_get32(at + 40),
        .span = pt_get32(at + 44),
        .depth = pt_get32(at + 48),
        .frame_count = pt_get32(at + 52),
        .long_delta_count = pt_get32(at + 56),
        .payload_count = pt_get32(at + 60),
        .tags_size = pt_get32(at + 64),
        .deltas_size = pt_get32(at + 68),
        .extras_size = pt_get32(at + 72),
    };
    return record->head_size >= PT_CHUNK_HEAD_SIZE && head->thread && counts_are_valid(head) &&
           times_are_valid(head) &&
           (uint64_t)head->tags_size + head->deltas_size + head->extras_size == record->body_size;
}

/* Returns the content's size, or a value above `capacity`. */
static size_t decompress(ZSTD_DCtx *zstd, const uint8_t *frame, size_t frame_size, void *out,
                         size_t capacity)
{
    if (!frame_size)
        return 0;
    /* The library would also take its legacy formats, whose decoders are less hardened. */
    if (frame_size < sizeof(uint32_t) || pt_get32(frame) != ZSTD_MAGICNUMBER ||
        ZSTD_findFrameCompressedSize(frame, frame_size) != frame_size)
        return SIZE_MAX;
    size_t size = ZSTD_decompressDCtx(zstd, out, capacity, frame, frame_size);
    return ZSTD_isError(size) ? SIZE_MAX : size;
}

bool pt_frame_decompress(ZSTD_DCtx *zstd, const uint8_t *frame, size_t frame_size, void *out,
                         size_t size)
{
    return decompress(zstd, frame, frame_size, out, size) == size;
}

/* A code that has no tag yet gives one that is not valid. */
static bool expand_codes(struct pt_columns *columns, const struct pt_chunk_head *head, size_t size)
{
    size_t count = head->event_count, frames_size = head->frame_count * sizeof(uint32_t);
    if (size > sizeof columns->tags_column || size < count + frames_size)
        return false;
    const uint8_t *codes = columns->tags_column, *literal = codes + count + frames_size;
    uint32_t tag_of[PT_CODE_ESCAPE + 1], *tags = columns->tags + head->frame_count;
    memcpy(columns->tags, codes + count, frames_size);
    for (size_t code = 0; code < PT_CODE_ESCAPE; code++)
        tag_of[code] = PT_NO_TAG;
    for (size_t i = 0, next_code = 0;; next_code += next_code < PT_CODE_ESCAPE) {
        const uint8_t *escape = memchr(codes + i, PT_CODE_ESCAPE, count - i);
#pragma GCC unroll 4
        for (size_t end = escape ? (size_t)(escape - codes) : count; i < end; i++)
            tags[i] = tag_of[codes[i]];
        if (!escape || codes + size - literal < (ptrdiff_t)sizeof *tags)
            return !escape && literal == codes + size;
        tags[i++] = tag_of[next_code] = pt_get32(literal);
        literal += sizeof *tags;
    }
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

/* Puts each long delta in the place of its escape. */
static bool place_long_deltas(struct pt_columns *columns, const struct pt_chunk_head *head)
{
    const uint8_t *long_deltas = (const uint8_t *)(columns->extras + head->payload_count);
    const uint8_t *at = columns->deltas, *end = at + head->event_count;
    uint64_t sum = 0;
    for (size_t i = 0; i < head->long_delta_count; i++, at++) {
        at = memchr(at, PT_DELTA_ESCAPE, (size_t)(end - at));
        if (!at)
            return false;
        uint32_t delta = pt_get32(long_deltas + i * sizeof delta);
        columns->times[at - columns->deltas] = delta;
        sum += delta;
    }
    /* With this bound, the short deltas are too few to make the running sum wrap. */
    return sum <= head->span && !memchr(at, PT_DELTA_ESCAPE, (size_t)(end - at));
}

/* Three plain passes cost less than one that tests each delta for the escape. */
static bool add_up_times(struct pt_columns *columns, const struct pt_chunk_head *head)
{
    size_t count = head->event_count;
    for (size_t i = 0; i < count; i++)
        columns->times[i] = columns->deltas[i];
    if (!place_long_deltas(columns, head))
        return false;
    uint32_t now = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        columns->times[i] = now += columns->times[i];
    return now == head->span;
}

bool pt_columns_decode(struct pt_columns *columns, ZSTD_DCtx *zstd, const uint8_t *body,
                       struct pt_chunk *chunk)
{
    const struct pt_chunk_head *head = &chunk->head;
    const uint8_t *deltas = body + head->tags_size, *extras = deltas + head->deltas_size;
    size_t tags_size =
        decompress(zstd, body, head->tags_size, columns->tags_column, sizeof columns->tags_column);
    size_t extras_size =
        head->payload_count * sizeof(uint64_t) + head->long_delta_count * sizeof(uint32_t);
    chunk->frames = columns->tags;
    chunk->tags = columns->tags + head->frame_count;
    chunk->times = columns->times;
    chunk->payload = columns->extras;
    return expand_codes(columns, head, tags_size) &&
           frames_are_valid(chunk->frames, head->frame_count) &&
           tags_are_valid(chunk->tags, head->event_count, head->payload_count) &&
           pt_frame_decompress(zstd, deltas, head->deltas_size, columns->deltas,
                               head->event_count) &&
           pt_frame_decompress(zstd, extras, head->extras_size, columns->extras, extras_size) &&
           add_up_times(columns, head);
}
