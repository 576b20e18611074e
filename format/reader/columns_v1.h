/* Decodes the chunks of format 1, which has a byte for each tag and a byte for each delta. */
#pragma once

#include "format/reader/columns.h"

/* As pt_columns_decode. */
bool pt_columns_decode_v1(struct pt_columns *columns, ZSTD_DCtx *zstd,
                          const struct pt_chunk_head *head, const uint8_t *body);
