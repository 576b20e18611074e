/* Turns one thread's events into balanced calls, by the rules in docs/format.md. */
#pragma once

#include "viewer/replay/sink.h"

#define PT_DEPTH_MAX 4000000

/* A frame that the sink is not told of. It still takes part in matching exits to entries. */
struct pt_folded_frame {
    uint32_t unwind_tag;
    uint32_t depth; /* of the nearest shown frame below it */
};

/* Set `sink`, `folds`, and `open_counts`, which is zeroed and has an item for each function. */
struct pt_calls {
    struct pt_sink *sink;
    const bool *folds; /* by function, whether its frames are folded into their callers; or NULL */
    uint32_t *open_counts;
    const struct pt_symbols *symbols;
    uint32_t *shown; /* the symbols' dense table, with PT_NO_FUNCTION for those that are folded */
    struct pt_frame *frames;
    size_t depth, capacity;
    struct pt_folded_frame *folded;
    size_t folded_count, folded_capacity;
    const uint64_t *payload; /* of the next extended event */
    bool met_unknown_symbol; /* since the thread began */
};

void pt_calls_begin_thread(struct pt_calls *calls, const struct pt_thread *thread);

/* Opens the frames that the chunk states. The stack must be empty. */
void pt_calls_open_stated(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns);

/* Applies the chunk's events. If they go deeper than PT_DEPTH_MAX, it clips every frame there and
 * returns false. */
bool pt_calls_follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns);

void pt_calls_close_all(struct pt_calls *calls, uint64_t time_ns, enum pt_ending ending);

void pt_calls_release(struct pt_calls *calls);
