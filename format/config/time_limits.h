/* The value of PYTRACE_KEEP_SLOW: a comma list of PATTERN:DURATION. */
#pragma once

#include "format/config/pattern.h"

struct pt_time_limit {
    struct pt_text pattern; /* an item as in pattern.h */
    uint64_t ns;            /* above 0 */
};

/* Takes the list's next item. False at its end, or at an item that is malformed. */
bool pt_time_limits_take(const char **list, struct pt_time_limit *limit);

/* False if the list has no item, or a malformed one. */
bool pt_time_limits_valid(const char *list);
