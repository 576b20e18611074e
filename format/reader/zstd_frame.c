#include "format/reader/zstd_frame.h"

#include "format/base/bytes.h"

size_t pt_frame_decompress_up_to(ZSTD_DCtx *zstd, const uint8_t *frame, size_t frame_size,
                                 void *out, size_t capacity)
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
    return pt_frame_decompress_up_to(zstd, frame, frame_size, out, size) == size;
}
