/* Draws the recorded counters, and each process's live bytes. */
#pragma once

#include "viewer/export/timeline/canvas.h"
#include "viewer/export/timeline/series.h"

/* Zero-initialized, it is ready. */
struct pt_counters {
    struct pt_series_set series;
    struct pt_sample cpu_time; /* the current thread's last, or zero */
    struct pt_keys owners;     /* a thread or a process, and a label */
    struct pt_track *tracks;   /* by owner */
    struct pt_track *uses;     /* by series, as far as the drawing has come */
    size_t use_count, ended_count;
    const struct pt_process *heap_process; /* the last whose live bytes were drawn */
};

void pt_counters_sample(struct pt_counters *counters, struct pt_canvas *canvas,
                        const struct pt_event *event);

/* Draws the current process's live bytes, unless that is done. */
void pt_counters_draw_heap(struct pt_counters *counters, struct pt_canvas *canvas);

void pt_counters_end_thread(struct pt_counters *counters, struct pt_canvas *canvas);
void pt_counters_release(struct pt_counters *counters);
