/* Loads the events of an open image, a chunk at a time. */
#pragma once

#include "format/reader/facts.h"
#include "format/trace/chunk.h"

struct pt_image;

/* Holds the buffers of one decoded chunk, and the descriptor of the file last read. Several
 * decoders may read one image at the same time, each on one thread. */
struct pt_decoder;

struct pt_decoder *pt_decoder_new(void);
void pt_decoder_free(struct pt_decoder *decoder);

/* Checks and decodes a chunk, which is valid until the decoder's next use. After PT_READ_OK it has
 * every property that chunk.h states. Its symbols may still be ones that no entry defines. */
enum pt_read_status pt_decoder_load(struct pt_decoder *decoder, const struct pt_image *image,
                                    const struct pt_chunk_ref *ref, struct pt_chunk *chunk);
