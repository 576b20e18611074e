/* The one way from a trace's chunks to calls. It streams, and may be run any number of times. */
#pragma once

#include "viewer/replay/selection.h"

/* What to replay. */
struct pt_input {
    struct pt_trace *trace;
    struct pt_selection selection;
    uint64_t jobs;     /* 0 for one a core; the result is the same for any number */
    bool only_new_blocks; /* memory that was allocated before --from is left out */
    bool said_nothing; /* it has been said that the selection matches nothing */
};

/* Gives `sink` the selected calls. It steps over damage, which it records in the trace. It shows
 * progress, and says so if the selection matches nothing. */
void pt_replay(struct pt_input *input, struct pt_sink *sink);

/* Whether the replay will begin this thread: it is selected, and starts before --to. */
bool pt_replay_has_thread(const struct pt_input *input, const struct pt_thread *thread);
