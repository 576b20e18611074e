/* Decides which flows become arrows. A trace, and any selection of it, has starts without ends and
 * ends without starts, which Perfetto counts as errors. So a pass of its own finds the pairs. */
#pragma once

#include "viewer/base/keys.h"
#include "viewer/export/timeline/canvas.h"
#include "viewer/replay/filter.h"

/* Zero-initialized, it has no arrows. */
struct pt_flows {
    struct pt_keys ids;
    struct pt_flow *items;
    uint64_t *waiting; /* ids whose ends came outside any frame, and belong to the next */
    size_t waiting_count;
    uint64_t left_out; /* starts that the budget had no room for */
};

/* Work that is handed to another thread is drawn as a flow too. Returns the start or end of a flow
 * that the event stands for, or else the event as it is. */
struct pt_event pt_flow_event_for(const struct pt_canvas *canvas, const struct pt_event *event);

/* Finds the pairs among the frames that `rules` keep. */
void pt_flows_survey(struct pt_flows *flows, const struct pt_canvas *canvas,
                     const struct pt_filter_rules *rules);

/* Draws a start or an end, if it is one of a pair. */
void pt_flows_draw(struct pt_flows *flows, struct pt_canvas *canvas, const struct pt_frame *frame,
                   const struct pt_event *event);

/* Draws the waiting ends, in a frame that has just been entered. */
void pt_flows_draw_waiting(struct pt_flows *flows, struct pt_canvas *canvas,
                           const struct pt_frame *frame);

void pt_flows_release(struct pt_flows *flows);
