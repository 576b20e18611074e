/* Plays batches of threads on several cores, for a sink that has a pt_reducer. */
#pragma once

#include "viewer/replay/plan.h"

/* Uses at most `jobs` cores, and sets *matched to what pt_play would return. If the sink, the plan
 * or the system does not allow parallel work, it does nothing and returns false. */
bool pt_play_in_parallel(const struct pt_plan *plan, struct pt_sink *sink, uint64_t jobs,
                         bool *matched);
