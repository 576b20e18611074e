/* PerfStubs' JSON filter files, with PerfStubs' meaning. */
#pragma once

#include "format/base/bytes.h"

struct pt_filter_file;

/* Gets one line that names the file, the place and the cause. */
typedef void pt_filter_complaint(const char *message, bool is_fatal);

/* NULL after a complaint. A bad pattern gets one too, and is skipped. */
struct pt_filter_file *pt_filter_file_load(const char *path, pt_filter_complaint *complain);

/* The same for a file's content. */
struct pt_filter_file *pt_filter_file_parse(struct pt_text content, const char *path,
                                            pt_filter_complaint *complain);

void pt_filter_file_free(struct pt_filter_file *filter);

/* `name` is not qualified. Any thread may call it. */
bool pt_filter_file_keeps(const struct pt_filter_file *filter, struct pt_text name,
                          struct pt_text file);
