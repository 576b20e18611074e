/* Chooses a function's typical call: one of median length among its other calls. */
#pragma once

#include "viewer/replay/call_id.h"
#include "viewer/replay/replay.h"

struct pt_typical_call {
    struct pt_call_id id;
    uint64_t elapsed_ns; /* within about 3% of the median */
    uint64_t among;      /* how many other calls ended; if none did, there is no typical call */
};

/* Replays the whole trace, whatever else the input selects. The input must have a scope. */
struct pt_typical_call pt_typical_call_find(const struct pt_input *input);
