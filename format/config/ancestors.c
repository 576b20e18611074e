#include "format/config/ancestors.h"

#include "format/base/file.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GENERATIONS_MAX 64

char *pt_ancestor_read_file(const struct pt_ancestor *process, const char *name, size_t *size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", process->pid, name);
    return pt_file_read_whole(path, SIZE_MAX, size);
}

static bool read_stat(struct pt_ancestor *process)
{
    size_t size;
    char *stat = pt_ancestor_read_file(process, "stat", &size);
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 3; at && field <= 22; field++) {
        at = strchr(at + 1, ' ');
        if (at && field == 4)
            process->parent = strtol(at, NULL, 10);
        if (at && field == 7)
            process->terminal = strtol(at, NULL, 10);
        if (at && field == 22)
            process->start_ticks = strtoull(at, NULL, 10);
    }
    bool is_whole = at;
    free(stat);
    return is_whole;
}

bool pt_ancestor_read_self(struct pt_ancestor *process)
{
    char self[24] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0)
        return false;
    process->pid = strtol(self, NULL, 10);
    return read_stat(process);
}

bool pt_ancestor_climb(struct pt_ancestor *process)
{
    if (!process->generation && !pt_ancestor_read_self(process))
        return false;
    process->pid = process->parent;
    return ++process->generation <= GENERATIONS_MAX && read_stat(process);
}
