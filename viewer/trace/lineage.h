/* How the processes of a trace came from each other, by fork and by exec. */
#pragma once

#include "viewer/trace/trace.h"

/* Sets each process's `was_replaced` and `shares_inherited_frames`. The clocks must be aligned.
 *
 * The frames that are open at a fork remain the parent's calls. But a daemon's parent leaves, and
 * its child carries them on. So they pass to the child that ends last, if most of its life comes
 * after the parent's end. */
void pt_lineage_find(struct pt_trace *trace);
