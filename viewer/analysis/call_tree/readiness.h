/* Works out since when a suspended call can have been ready to go on.
 *
 * No trace has that moment. A timer that expires or a reply that arrives while the loop is busy is
 * noticed only at the loop's next poll, and the call is resumed a few turns of the loop after that.
 * But the call was surely not ready while the loop was idle, nor more than those few turns before
 * its resumption. The later of those two times is the earliest that it can have been ready.
 *
 * uvloop is an exception for timers. It works out how long to poll from the time at which its turn
 * began, so after a long step it sleeps although a timer is due. There, the busy time before the
 * last idle poll delays a timer too. */
#pragma once

#include "viewer/analysis/call_tree/suspension.h"
#include "viewer/replay/replay.h"

/* Raises each `ready_ns` to that time, or makes it unknown if the trace shows no event loop or no
 * waits. The suspensions are of one thread, in the order of their ends, and there is at least one.
 */
void pt_readiness_find(const struct pt_input *input, struct pt_suspension *suspensions,
                       size_t count);
