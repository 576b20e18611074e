/* The tracks for the detached spans that end on one thread. Such spans need not nest, so they get
 * as many tracks as it takes to keep them apart. */
#pragma once

#include "viewer/export/timeline/canvas.h"

#define PT_SPAN_TRACKS_MAX 1024

/* Set `count` to 0 for each thread. */
struct pt_span_tracks {
    struct {
        uint32_t id;
        uint64_t end_ns; /* of its last slice */
    } items[PT_SPAN_TRACKS_MAX];
    size_t count;
};

/* Returns the first track that is free for this time, and takes it; 0 if there are too many. */
uint32_t pt_span_tracks_take(struct pt_span_tracks *tracks, struct pt_canvas *canvas,
                             uint64_t start_ns, uint64_t end_ns);
