/* Finds the muted functions that a thread is in when a wait ends, so that the wait is charged to
 * them although their calls are not recorded. */
#pragma once

#include "agent/dispatch/first_sight.h"
#include "format/config/settings.h"

void pt_muted_frames_start(const struct pt_settings *settings);
void pt_muted_frames_stop(void);
void pt_muted_frames_on_fork(void);
void pt_muted_frames_on_function_seen(struct pt_new_function *function);
