/* Decodes a list of chunks in order, ahead of their use if there are threads to do it. */
#pragma once

#include "format/reader/image.h"

struct pt_feed_item {
    const struct pt_image *image;
    const struct pt_chunk_ref *ref;
};

struct pt_feed;

/* `jobs` counts the caller's thread; 0 is one for each core. `items` must outlast the feed. */
struct pt_feed *pt_feed_start(const struct pt_feed_item *items, size_t count, uint64_t jobs);

/* The next item's chunk, valid until the next call. PT_READ_SYSTEM sets errno. */
enum pt_read_status pt_feed_next(struct pt_feed *feed, struct pt_chunk *chunk);

/* Frees the feed, even if some items were not read. */
void pt_feed_stop(struct pt_feed *feed);
