/* Decodes the body of a chunk's record. */
#pragma once

#include "format/reader/zstd_frame.h"
#include "format/trace/bucket.h"
#include "format/trace/chunk.h"

/* Vector loops may run this far past the last event. */
#define PT_COLUMN_ROOM (PT_CHUNK_WORDS_MAX + 2 * PT_BUCKET_VECTOR)

/* Needs no initialization. The first three hold a decoded chunk, and the rest is scratch memory. */
struct pt_columns {
    uint32_t tags[PT_CHUNK_FRAMES_MAX + PT_COLUMN_ROOM]; /* the stated frames, then the events */
    uint32_t times[PT_COLUMN_ROOM];
    uint64_t extras[PT_CHUNK_WORDS_MAX];
    uint8_t tags_column[PT_TAGS_COLUMN_MAX];
    uint8_t deltas_column[PT_COLUMN_ROOM];
    uint8_t residuals[PT_COLUMN_ROOM], buckets[PT_COLUMN_ROOM], estimates[PT_COLUMN_ROOM];
};

/* Fills in the tags, times and extras of a chunk whose head has been checked. False if the body is
 * malformed. It is left to the caller to check the tags. */
bool pt_columns_decode(struct pt_columns *columns, ZSTD_DCtx *zstd,
                       const struct pt_chunk_head *head, const uint8_t *body, size_t body_size);
