/* The first pass over a trace that may not fit the budget. */
#pragma once

#include "viewer/export/timeline/drawing.h"

/* Sets the rules' min_ns and tie_quota so that they keep the budget's worth. It counts all that the
 * drawing would draw, and gives its instants and counters their allowances. */
void pt_sizing_pass_run(struct pt_drawing *drawing, struct pt_filter_rules *rules);
