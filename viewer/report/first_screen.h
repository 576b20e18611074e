/* What `summary` prints by default: findings, where the program computed, where it was held up, and
 * how long it was idle. */
#pragma once

#include "viewer/report/summary.h"

/* Replays the input. `top` is the number of rows in each table, or 0 to fill about one screen. A
 * trace without waits gets the plain table instead, by `rules`. */
void pt_first_screen_report(FILE *out, struct pt_input *input, struct pt_summary_rules rules,
                            uint64_t top);
