/* The one way from a trace's chunks to calls. It streams, and may be run any number of times. */
#pragma once

#include "viewer/replay/plan.h"

/* Gives `sink` the selected calls as they were measured. It steps over damage, which it records in
 * the trace. It shows progress, and says so if the selection matches nothing. */
void pt_replay(struct pt_input *input, struct pt_sink *sink);

/* Like pt_replay, with `options` being a set of pt_replay_option. */
void pt_replay_with(struct pt_input *input, struct pt_sink *sink, unsigned options);
