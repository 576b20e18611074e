/* A listing of the parts in a trace directory. All of the directory's images share one listing,
 * so that the time to open them grows linearly. */
#pragma once

#include "format/reader/status.h"

#include <stddef.h>
#include <stdint.h>

struct pt_listed_part {
    char *stem; /* RUN.HOST.PID.N */
    uint64_t number;
};

/* Zero-initialized, it is empty. */
struct pt_catalog {
    char *directory;
    struct pt_listed_part *parts;
    size_t count, capacity;
};

struct pt_listed_parts {
    const struct pt_listed_part *parts; /* by rising number, until the catalog's next use */
    size_t count;
};

/* Finds a trace file's parts. Lists its directory first, unless that is the one last listed. */
enum pt_read_status pt_catalog_find(struct pt_catalog *catalog, const char *trace_path,
                                    struct pt_listed_parts *found);

/* Leaves the catalog empty, and keeps errno. */
void pt_catalog_release(struct pt_catalog *catalog);
