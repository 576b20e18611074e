#include "viewer/trace/candidate.h"

#include <errno.h>
#include <stdlib.h>

struct pt_candidate pt_candidate_examine(char *path)
{
    struct pt_candidate file = {.path = path};
    file.status = pt_identity_read(path, &file.identity);
    file.error = errno;
    return file;
}

void pt_candidate_release(struct pt_candidate *file)
{
    if (file->status == PT_READ_OK)
        pt_identity_release(&file->identity);
    free(file->path);
}
