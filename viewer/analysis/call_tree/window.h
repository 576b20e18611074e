/* Replays a stretch of one thread with all its frames, whatever the command has selected. */
#pragma once

#include "viewer/replay/replay.h"

/* Times are as measured, and `to_ns` is within the window. */
void pt_replay_thread_window(const struct pt_input *input, const struct pt_thread *thread,
                             uint64_t from_ns, uint64_t to_ns, struct pt_sink *sink);
