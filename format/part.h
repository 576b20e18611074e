/* Parts: the files that hold an image's chunks when old ones may be discarded. */
#pragma once

#include "format/record.h"

#include <stdio.h>

#define PT_PART_SUFFIX ".part"

/* The allocated path of a trace file's part with this number, or NULL. */
static inline char *pt_part_path(const char *trace_path, uint64_t number)
{
    char *path;
    int stem_size = (int)(strlen(trace_path) - strlen(PT_TRACE_SUFFIX));
    int size = asprintf(&path, "%.*s.%llu" PT_PART_SUFFIX, stem_size, trace_path,
                        (unsigned long long)number);
    return size < 0 ? NULL : path;
}
