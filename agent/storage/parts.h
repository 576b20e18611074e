/* Under PYTRACE_KEEP_LAST, chunks go into numbered parts, which any process may delete. */
#pragma once

#include "agent/storage/guarded_file.h"

/* It is ready when `keep_last` is set and the rest is zero. */
struct pt_parts {
    uint64_t keep_last;
    struct pt_guarded_file current;
    uint64_t count;
};

/* Appends all of a record or none, starting a new part when it is due. False sets errno. */
bool pt_parts_append(struct pt_parts *parts, const char *trace_path, const void *record,
                     size_t size);
