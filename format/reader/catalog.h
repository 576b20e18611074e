/* The parts that a directory held when it was listed. One listing serves all of its images, which
 * keeps the time to open them linear. */
#pragma once

#include "format/reader/file.h"

struct pt_listed_part {
    char *stem; /* RUN.HOST.PID.N */
    uint64_t number;
};

struct pt_listed_parts {
    const struct pt_listed_part *parts; /* by rising number, until the catalog's next use */
    size_t count;
};

/* Finds a trace file's parts. It lists the directory if that is not the one it has listed. */
enum pt_read_status pt_catalog_find(struct pt_catalog *catalog, const char *trace_path,
                                    struct pt_listed_parts *found);
