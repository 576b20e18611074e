/* Times a fixed piece of work that resembles recording an event: a reading of the counter, and some
 * calls, loads and stores. Readers scale the cost of an event by it, because a machine's speed can
 * halve from one moment to the next, as when the core's other hardware thread becomes busy.
 *
 * The factors in viewer/replay/cost_model.c are multiples of this work, so it must not change. */
#pragma once

#include <stdint.h>

/* The picoseconds that the work takes now, or 0 if events are not timed by the counter. The call
 * takes about 2 µs, and runs no Python. */
uint64_t pt_speed_probe_ps(void);
