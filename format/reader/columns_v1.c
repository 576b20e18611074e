#include "format/reader/columns_v1.h"

/* This code stands for the next literal tag. A chunk's first literals get the other codes. */
#define CODE_ESCAPE 255
#define DELTA_ESCAPE 255 /* stands for the next long delta */
#define NO_TAG 7         /* its op is not valid */

/* A code that is used before it has a meaning gives NO_TAG, which the caller then refuses. */
static bool expand_codes(struct pt_columns *columns, const struct pt_chunk_head *head, size_t size)
{
    size_t count = head->event_count, frames_size = head->frame_count * sizeof(uint32_t);
    if (size > sizeof columns->tags_column || size < count + frames_size)
        return false;
    const uint8_t *codes = columns->tags_column, *literal = codes + count + frames_size;
    uint32_t tag_of[CODE_ESCAPE + 1], *tags = columns->tags + head->frame_count;
    memcpy(columns->tags, codes + count, frames_size);
    for (size_t code = 0; code < CODE_ESCAPE; code++)
        tag_of[code] = NO_TAG;
    for (size_t i = 0, next_code = 0;; next_code += next_code < CODE_ESCAPE) {
        const uint8_t *escape = memchr(codes + i, CODE_ESCAPE, count - i);
#pragma GCC unroll 4
        for (size_t end = escape ? (size_t)(escape - codes) : count; i < end; i++)
            tags[i] = tag_of[codes[i]];
        if (!escape || codes + size - literal < (ptrdiff_t)sizeof *tags)
            return !escape && literal == codes + size;
        tags[i++] = tag_of[next_code] = pt_get32(literal);
        literal += sizeof *tags;
    }
}

/* Puts each long delta in the place of its escape. */
static bool place_long_deltas(struct pt_columns *columns, const struct pt_chunk_head *head)
{
    const uint8_t *long_deltas = (const uint8_t *)(columns->extras + head->payload_count);
    const uint8_t *at = columns->deltas_column, *end = at + head->event_count;
    uint64_t sum = 0;
    for (size_t i = 0; i < head->long_delta_count; i++, at++) {
        at = memchr(at, DELTA_ESCAPE, (size_t)(end - at));
        if (!at)
            return false;
        uint32_t delta = pt_get32(long_deltas + i * sizeof delta);
        columns->times[at - columns->deltas_column] = delta;
        sum += delta;
    }
    /* With this bound, the short deltas are too few to make the running sum wrap. */
    return sum <= head->span && !memchr(at, DELTA_ESCAPE, (size_t)(end - at));
}

/* Three plain passes cost less than one that tests each delta for the escape. */
static bool add_up_times(struct pt_columns *columns, const struct pt_chunk_head *head)
{
    size_t count = head->event_count;
    for (size_t i = 0; i < count; i++)
        columns->times[i] = columns->deltas_column[i];
    if (!place_long_deltas(columns, head))
        return false;
    uint32_t now = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        columns->times[i] = now += columns->times[i];
    return now == head->span;
}

bool pt_columns_decode_v1(struct pt_columns *columns, ZSTD_DCtx *zstd,
                          const struct pt_chunk_head *head, const uint8_t *body)
{
    const uint8_t *deltas = body + head->tags_size, *extras = deltas + head->deltas_size;
    size_t tags_size = pt_frame_decompress_up_to(zstd, body, head->tags_size, columns->tags_column,
                                                 sizeof columns->tags_column);
    size_t extras_size =
        head->payload_count * sizeof(uint64_t) + head->long_delta_count * sizeof(uint32_t);
    return expand_codes(columns, head, tags_size) &&
           pt_frame_decompress(zstd, deltas, head->deltas_size, columns->deltas_column,
                               head->event_count) &&
           pt_frame_decompress(zstd, extras, head->extras_size, columns->extras, extras_size) &&
           add_up_times(columns, head);
}
