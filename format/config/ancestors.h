/* A process's ancestors, as /proc shows them. Some launchers can only be identified that way. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zero-initialized, it stands for this process. */
struct pt_ancestor {
    long pid, parent; /* as /proc numbers them, which in a container getppid() may not */
    long terminal;    /* the controlling terminal's device number, or 0 */
    unsigned long long start_ticks;
    int generation;
};

/* Fills in this process's own fields. False if /proc can't be read. */
bool pt_ancestor_read_self(struct pt_ancestor *process);

/* Moves to the parent. False if there is none, or it can't be read. */
bool pt_ancestor_climb(struct pt_ancestor *process);

/* The whole of /proc/PID/NAME and a NUL, to be freed; or NULL. */
char *pt_ancestor_read_file(const struct pt_ancestor *process, const char *name, size_t *size);
