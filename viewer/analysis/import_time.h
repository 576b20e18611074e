/* Adds up the time of the outermost imports, and finds the slowest module among them. The time
 * leaves out waits for a free core. */
#pragma once

#include "viewer/analysis/observers.h"

/* An observer: see observers.h. */
struct pt_sink *pt_import_time_new(const struct pt_functions *functions);
void pt_import_time_free(struct pt_sink *sink);

struct pt_import_time {
    uint64_t total_ns;
    uint64_t slowest_ns;
    const struct pt_function *slowest; /* NULL if nothing was imported */
};

struct pt_import_time pt_import_time_get(const struct pt_sink *sink);
