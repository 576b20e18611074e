/* The one way from a trace's chunks to calls. It streams, and may be run any number of times. */
#pragma once

#include "viewer/replay/selection.h"

/* What to replay. */
struct pt_input {
    struct pt_trace *trace;
    struct pt_selection selection;
    uint64_t jobs;        /* 0 for one a core; the result is the same for any number */
    bool only_new_blocks; /* memory that was allocated before --from is left out */
    bool said_nothing;    /* it has been said that the selection matches nothing */
};

enum pt_replay_option {
    PT_REPLAY_WITHOUT_TRACER = 1,    /* see correction.h */
    PT_REPLAY_WITHOUT_INHERITED = 2, /* see inheritance.h */
    PT_REPLAY_KILLED_ENDS = 4,       /* only the last chunks of the threads of killed processes */
    /* For every sink that adds up time. */
    PT_REPLAY_FOR_TOTALS = PT_REPLAY_WITHOUT_TRACER | PT_REPLAY_WITHOUT_INHERITED,
};

/* Gives `sink` the selected calls as they were measured. It steps over damage, which it records in
 * the trace. It shows progress, and says so if the selection matches nothing. */
void pt_replay(struct pt_input *input, struct pt_sink *sink);

/* The same, under any set of pt_replay_option. */
void pt_replay_with(struct pt_input *input, struct pt_sink *sink, unsigned options);

/* Whether the replay will begin this thread: it is selected, and starts before --to. */
bool pt_replay_has_thread(const struct pt_input *input, const struct pt_thread *thread);
