/* The reasons to see calls through the interpreter's own hook and not the frame hook. Each is a
 * text that completes "because ...", or NULL if there is no reason. */
#pragma once

#include "agent/os/libraries.h"
#include "format/config/config.h"

/* Without its own event for a function's start, sys.monitoring misses the first line of a lambda.
 */
#define PT_REASON_LINES "lines are timed"

/* As the main interpreter is about to be hooked. */
const char *pt_choice_at_start(const struct pt_config *config);

/* From 3.12, for a library that has been loaded. */
const char *pt_choice_for_library(const struct pt_library *library, bool prefers_frame_hook);
