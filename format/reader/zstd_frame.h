/* Decompresses one zstd frame that is not trusted. A frame of no bytes has empty content. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <zstd.h>

/* Returns the content's size, or SIZE_MAX if the frame is malformed or its content does not fit. */
size_t pt_frame_decompress_up_to(ZSTD_DCtx *zstd, const uint8_t *frame, size_t frame_size,
                                 void *out, size_t capacity);

/* False unless the content has exactly `size` bytes. */
bool pt_frame_decompress(ZSTD_DCtx *zstd, const uint8_t *frame, size_t frame_size, void *out,
                         size_t size);
