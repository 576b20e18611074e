/* Decodes a list of chunks in order, ahead of their use if there are threads to do it. */
#pragma once

#include "format/reader/image.h"

struct pt_feed_item {
    const struct pt_image *image;
    const struct pt_chunk_ref *ref;
};

struct pt_feed;

/* `items` must outlast the feed. Without workers, each chunk is decoded when it is asked for. */
struct pt_feed *pt_feed_start(const struct pt_feed_item *items, size_t count);

/* Starts one more thread that decodes ahead. Returns false if it would not help, or can't start. */
bool pt_feed_add_worker(struct pt_feed *feed);

/* The next item's chunk, valid until the next call. PT_READ_SYSTEM sets errno. */
enum pt_read_status pt_feed_next(struct pt_feed *feed, struct pt_chunk *chunk);

/* Frees the feed, even if some items were not read. */
void pt_feed_stop(struct pt_feed *feed);
