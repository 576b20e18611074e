/* Shrinks the live file that a killed child leaves behind. Most of it is zeros, which need no disk
 * space. */
#pragma once

#include <sys/types.h>

/* Turns the unused blocks of an ended child's live file into holes, and returns their space to the
 * run's budget. The file's content does not change. It fails silently. */
void pt_leftover_file_shrink(pid_t child);
