/* Turns the TRACE arguments into the files to read. */
#pragma once

#include "viewer/trace/trace.h"

struct pt_file_list {
    char **paths;
    size_t count;
    struct pt_keys runs; /* that the files are of */
    bool may_be_trimmed; /* a flight recorder wrote one of them */
};

/* `paths` is any mix of directories and files, ending in NULL. With none it takes PYTRACE_OUTPUT,
 * else the newest pytrace-* directory here. `run` is an id, "all", or NULL for the newest run of
 * each directory; restarts.h says how one id can stand for several runs. A directory with no trace
 * files stands for its subdirectories. A file comes once however often it is named.
 *
 * A file in a directory that can't be read is damage to `trace`. Returns false after saying why
 * there is nothing to read. */
bool pt_locate(struct pt_trace *trace, char *const *paths, const char *run,
               struct pt_file_list *files);

void pt_file_list_release(struct pt_file_list *files);

/* Whether the path does not exist, even as a broken link. It preserves errno. */
bool pt_file_is_gone(const char *path);

/* Describes the status, to follow "FILE: " in a message. Call it before errno changes. */
const char *pt_read_status_text(enum pt_read_status status);
