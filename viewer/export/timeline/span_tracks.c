#include "viewer/export/timeline/span_tracks.h"

uint32_t pt_span_tracks_take(struct pt_span_tracks *tracks, struct pt_canvas *canvas,
                             uint64_t start_ns, uint64_t end_ns)
{
    size_t at = 0;
    while (at < tracks->count && tracks->items[at].end_ns >= start_ns)
        at++;
    if (at == PT_SPAN_TRACKS_MAX)
        return 0;
    if (at == tracks->count)
        tracks->items[tracks->count++].id =
            pt_canvas_add_track(canvas, PT_TRACK_STACKS, "spans", "").id;
    tracks->items[at].end_ns = end_ns;
    return tracks->items[at].id;
}
