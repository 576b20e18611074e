/* The sink that turns a replay's calls and events into what a timeline's writer draws. */
#pragma once

#include "viewer/export/timeline/arguments.h"
#include "viewer/export/timeline/counters.h"
#include "viewer/export/timeline/tasks.h"

#define PT_WAITING_ARROWS_MAX 16

struct pt_drawing {
    struct pt_sink sink;
    struct pt_canvas canvas;
    uint64_t max_depth;
    struct pt_series_set instants;
    struct pt_counters counters;
    struct pt_tasks tasks;
    struct pt_argument_stack arguments;
    uint64_t arrow_counts[2]; /* of ends, and of starts */

    /* The rest is of the current thread. */
    uint64_t now_ns; /* how far its track has come */
    struct pt_held {
        bool has_instant, keeps_instant; /* an instant waits for its arguments */
        struct pt_mark instant, pause;   /* `pause` came between them, unless it has no name */
        uint64_t arrows[PT_WAITING_ARROWS_MAX]; /* these end in the next frame */
        size_t arrow_count;
    } held;
    struct pt_current_stack {
        uint32_t track; /* 0 until the thread leaves its first stack */
        uint64_t id, since_ns;
    } stack;
};

/* `max_slices` may be 0 for all. Give it a writer with pt_drawing_start. */
void pt_drawing_init(struct pt_drawing *drawing, struct pt_input *input, uint64_t max_slices,
                     uint64_t max_depth);

/* Prepares a pass. A census counts the series of instants and counters instead of drawing them,
 * and leaves out the tasks' lives: none of these is chosen by its duration. */
void pt_drawing_start(struct pt_drawing *drawing, struct pt_timeline_writer *writer,
                      bool is_census);

void pt_drawing_release(struct pt_drawing *drawing);
