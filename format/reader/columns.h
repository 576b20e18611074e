/* From a chunk's record to its events. */
#pragma once

#include "format/reader/scan.h"

#include <zstd.h>

/* Times stay below this, so that their differences fit a signed integer. */
#define PT_TIME_LIMIT ((uint64_t)INT64_MAX)

struct pt_columns {
    uint32_t tags[PT_CHUNK_FRAMES_MAX + PT_CHUNK_WORDS_MAX];
    uint8_t tags_column[PT_TAGS_COLUMN_MAX];
    uint32_t times[PT_CHUNK_WORDS_MAX];
    uint64_t extras[PT_CHUNK_WORDS_MAX];
    uint8_t deltas[PT_CHUNK_WORDS_MAX];
};

/* False if a field is out of its range, or disagrees with another. */
bool pt_chunk_head_parse(const struct pt_record *record, struct pt_chunk_head *head);

/* False unless `frame` is a zstd frame of exactly `size` bytes, or both are empty. */
bool pt_frame_decompress(ZSTD_DCtx *zstd, const uint8_t *frame, size_t frame_size, void *out,
                         size_t size);

/* Fills in a chunk whose head is parsed, pointing it into `columns`. False if it is malformed. */
bool pt_columns_decode(struct pt_columns *columns, ZSTD_DCtx *zstd, const uint8_t *body,
                       struct pt_chunk *chunk);
