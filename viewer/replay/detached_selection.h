/* What `--call ID` selects if the call is a detached span. No frames lie beneath such a span, so it
 * stands for all that its thread did between its start and its end. */
#pragma once

#include "viewer/replay/plan.h"

/* Narrows the selection to that thread and time, and says so. */
void pt_select_detached_span(struct pt_input *input, const struct pt_piece *span);
