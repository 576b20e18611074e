/* A file that may belong to the trace, and the identity of the process that wrote it. */
#pragma once

#include "format/reader/image.h"

struct pt_candidate {
    char *path;
    enum pt_read_status status;
    int error;
    struct pt_identity identity; /* under PT_READ_OK */
    bool is_duplicate;           /* see restarts.h */
};

/* Takes over `path`. */
struct pt_candidate pt_candidate_examine(char *path);
void pt_candidate_release(struct pt_candidate *file);
