/* Divides the cost of a chunk's events among the gaps between them.
 *
 * Half of an event's cost lies before its timestamp and half after it. A gap is never charged more
 * than its length, so no corrected time is negative or exceeds its caller's. A long gap is charged
 * only for the events at its ends, so time spent blocked or in C is not scaled. */
#pragma once

#include "viewer/replay/cost_model.h"

/* Sets gap_costs[i], for each event from `first` up to but not including `end`, to the nanoseconds
 * that tracing took of the gap before that event. `first` is at least 1. */
void pt_gap_costs_fill(uint32_t *gap_costs, const struct pt_chunk *chunk, size_t first, size_t end,
                       struct pt_event_costs costs);
