/* Which functions the replay folds into their callers unless it is asked to show them. */
#pragma once

#include "viewer/trace/functions.h"

/* By function, whether it is the import machinery's own. NULL if the trace has no import slices to
 * stand for those. The caller frees it. */
bool *pt_folding_match_importlib(const struct pt_functions *functions);
