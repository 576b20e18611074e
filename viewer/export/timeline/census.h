/* The first pass over a trace that may not fit the budget. */
#pragma once

#include "viewer/export/timeline/drawing.h"

/* Sets the rules' min_ns and tie_quota so that they keep the budget's worth. With a `drawing`, it
 * counts all that this would draw, and gives its instants and counters their allowances. */
void pt_census_take(struct pt_input *input, struct pt_drawing *drawing, uint64_t budget,
                    struct pt_filter_rules *rules);
