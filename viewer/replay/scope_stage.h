/* The stage that passes on only the frames and events of a call's scope: see call_scope.h.
 *
 * It passes the replay's own frames, with their depths and callees' times as they were. So the next
 * sink must be the filter stage, which builds a stack of its own. */
#pragma once

#include "viewer/replay/call_scope.h"

/* `scope` and `next` must outlast the stage. Pieces may be added to the scope while it runs. */
struct pt_sink *pt_scope_stage_new(const struct pt_call_scope *scope, size_t function_count,
                                   struct pt_sink *next);
void pt_scope_stage_free(struct pt_sink *sink);
