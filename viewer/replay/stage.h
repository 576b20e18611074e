/* What the sinks that pass calls on to another sink have in common. */
#pragma once

#include "viewer/replay/sink.h"

/* Make it the first member of the stage's own struct. */
struct pt_stage {
    struct pt_sink sink;
    struct pt_sink *next;
};

/* These callbacks only pass the call on. */

static inline void pt_stage_end_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct pt_sink *next = ((struct pt_stage *)sink)->next;
    if (next->end_thread)
        next->end_thread(next, thread);
}

static inline void pt_stage_abandon(struct pt_sink *sink, const struct pt_instance *instance,
                                    uint64_t time_ns, enum pt_ending ending)
{
    struct pt_sink *next = ((struct pt_stage *)sink)->next;
    if (next->abandon)
        next->abandon(next, instance, time_ns, ending);
}

static inline bool pt_stage_has_failed(struct pt_sink *sink)
{
    struct pt_sink *next = ((struct pt_stage *)sink)->next;
    return next->has_failed && next->has_failed(next);
}
