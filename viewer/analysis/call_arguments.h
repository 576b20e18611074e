/* The recorded arguments of one call, as an array that owns its texts. */
#pragma once

#include "viewer/replay/event.h"

struct pt_call_argument {
    uint32_t label; /* an index into the trace's functions */
    struct pt_value value;
};

/* Adds the argument of a PT_EVENT_ARGUMENT, or replaces the one with the same label. A span can be
 * given any number of them, so those beyond a limit are dropped. */
void pt_call_arguments_set(struct pt_call_argument **arguments, uint32_t *count,
                           const struct pt_event *event);

void pt_call_arguments_free(struct pt_call_argument *arguments, uint32_t count);
