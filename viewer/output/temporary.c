#include "viewer/output/temporary.h"

#include "viewer/base/memory.h"
#include "viewer/output/message.h"
#include "viewer/output/scratch.h"

#include <errno.h>
#include <string.h>

static const char *directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

const char *pt_temporary_file(int *fd)
{
    char *beside = pt_format("%s/", directory());
    const char *path = pt_scratch_file(beside, fd);
    if (!path)
        pt_temporary_report_failure();
    free(beside);
    return path;
}

void pt_temporary_report_failure(void)
{
    pt_say("cannot use a temporary file in %s: %s; TMPDIR chooses another place", directory(),
           strerror(errno));
}
