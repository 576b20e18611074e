/* Reads PerfStubs' JSON filter files, which choose functions by regular expressions on their names
 * and files. A file means here what it means to PerfStubs. */
#pragma once

#include "format/base/bytes.h"

struct pt_filter_file;

/* Gets one line that names the file, the place and the cause. */
typedef void pt_filter_complaint(const char *message, bool is_fatal);

/* Returns NULL after a fatal complaint. A bad pattern is skipped, with one that is not fatal. */
struct pt_filter_file *pt_filter_file_load(const char *path, pt_filter_complaint *complain);

/* The same for a file's content. */
struct pt_filter_file *pt_filter_file_parse(struct pt_text content, const char *path,
                                            pt_filter_complaint *complain);

void pt_filter_file_free(struct pt_filter_file *filter);

/* Whether to record a function. `name` is its bare name. Any thread may call this. */
bool pt_filter_file_keeps(const struct pt_filter_file *filter, struct pt_text name,
                          struct pt_text file);
