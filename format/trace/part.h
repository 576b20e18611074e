/* Parts: under PYTRACE_KEEP_LAST an image's chunks go into a series of files, so that the oldest
 * can be deleted. */
#pragma once

#include "format/trace/record.h"

#include <stdio.h>

#define PT_PART_SUFFIX ".part"

/* Kept parts hold copies of chunks, for PYTRACE_KEEP_SLOW, and are a series of their own. In code,
 * a kept part's number has this bit set. In its name, the number follows this infix. */
#define PT_PART_KEPT (UINT64_C(1) << 62)
#define PT_PART_KEPT_INFIX ".kept"

/* The length of a trace file's path or name, without its suffix if it has one. */
static inline size_t pt_stem_size(const char *trace_path)
{
    const char *suffix = strrchr(trace_path, '.');
    return suffix && !strcmp(suffix, PT_TRACE_SUFFIX) ? (size_t)(suffix - trace_path)
                                                      : strlen(trace_path);
}

/* The allocated path of a trace file's part with this number, or NULL. */
static inline char *pt_part_path(const char *trace_path, uint64_t number)
{
    char *path;
    int stem_size = (int)pt_stem_size(trace_path);
    int size = asprintf(&path, "%.*s%s.%llu" PT_PART_SUFFIX, stem_size, trace_path,
                        number & PT_PART_KEPT ? PT_PART_KEPT_INFIX : "",
                        (unsigned long long)(number & ~PT_PART_KEPT));
    return size < 0 ? NULL : path;
}
