/* Whether this process is paused. Two things decide that: the order in the run state, which reaches
 * every process of the run, and the program's own pause() and resume(). The later one holds.
 * A forked child inherits the state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the process is paused, given the run's latest order. */
bool pt_pause_state_is_paused(uint64_t order);

/* Whether the process has followed this order already, and is not paused. */
bool pt_pause_state_is_recording_under(uint64_t order);

/* Sets the state, until the run gets a newer order than `order`. These two need the recorder's
 * lock. */
void pt_pause_state_set(uint64_t order, bool paused);
void pt_pause_state_reset(void);
