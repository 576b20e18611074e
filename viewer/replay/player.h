/* Plays planned threads to a sink. Each chunk passes through the stages in this order:
 *
 *   feed -> clock drift -> correction -> waiting -> calls -> inheritance -> scope -> filter -> sink
 *
 * Several players may run at once, each on its own share of the threads. So a stage must not change
 * the trace, print, or carry anything over from one thread to the next that affects the result. */
#pragma once

#include "viewer/replay/plan.h"

/* Events that a player had to skip. */
struct pt_skipped {
    const char *file;
    char *what; /* NULL if a flight recorder discarded them, which is not damage */
};

/* Records it in the trace and says so, then frees it. For the main thread only. */
void pt_skipped_report(struct pt_trace *trace, struct pt_skipped skipped);

/* What a player tells its caller. Make it the first member of the caller's own struct. */
struct pt_player_observer {
    /* Called before each chunk, which has `events` events. It may add workers to the feed.
     * Returning false makes this the last chunk. */
    bool (*before_chunk)(struct pt_player_observer *observer, struct pt_feed *feed,
                         uint64_t events);
    /* Takes over `skipped`. */
    void (*skip)(struct pt_player_observer *observer, struct pt_skipped skipped);
};

/* Plays the plan's threads from `first` up to, but not including, `end`; there must be at least
 * one. Returns whether the selection matched anything in them: a frame or, if there are no
 * patterns, an allocation outside any frame. */
bool pt_play(const struct pt_plan *plan, size_t first, size_t end, struct pt_sink *sink,
             struct pt_player_observer *observer);
