/* Thins instants and counters. A series is one thread's points with one label. One pass counts
 * them, then each gets an allowance, and a second pass keeps to it. */
#pragma once

#include "viewer/export/timeline/writer.h"

#define PT_SAMPLES_A_STRETCH 3

struct pt_sample {
    uint64_t time_ns;
    struct pt_value value;
};

/* Zero-initialized, or counted but given no allowance, it keeps every point. */
struct pt_series {
    uint64_t count, first_ns, last_ns;
    uint64_t allowance;
    bool is_thinned;

    uint64_t progress; /* for instants: towards the next one kept */
    bool has_stretch;  /* for counters: the samples below are held */
    struct pt_sample lowest, highest, last;
};

/* Zero-initialized, it is empty. */
struct pt_series_set {
    struct pt_keys keys;
    struct pt_series *items;
};

void pt_series_count(struct pt_series *series, uint64_t time_ns);
void pt_series_allow(struct pt_series *series, uint64_t allowance);

/* Whether to keep the next instant. Those kept are evenly spread. */
bool pt_series_keeps_instant(struct pt_series *series);

/* Takes a counter's next sample, or NULL at its end, and returns how many are now due in `due`. Of
 * each stretch of time it keeps the lowest, the highest and the last. */
size_t pt_series_take_sample(struct pt_series *series, const struct pt_sample *sample,
                             struct pt_sample due[PT_SAMPLES_A_STRETCH]);

/* The series' index in `items`. It is added if it is new. */
uint32_t pt_series_find(struct pt_series_set *set, const struct pt_thread *thread,
                        const struct pt_function *label);

/* Shares out `room` so that only the longest series are thinned. Returns how much is used. */
uint64_t pt_series_share(struct pt_series_set *set, uint64_t room);

void pt_series_release(struct pt_series_set *set);
