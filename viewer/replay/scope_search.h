/* Finds the scope of the call that --call names, reading only the chunks that it needs. */
#pragma once

#include "viewer/replay/plan.h"

/* Sets the selection's `scope`, and narrows its window to the time from the call's first entry to
 * the end of its last piece. Returns false after saying why the trace has no such call.
 *
 * A detached span gets no scope: the selection is narrowed to its thread and its time instead. */
bool pt_scope_search(struct pt_input *input);
