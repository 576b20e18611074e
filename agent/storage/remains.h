/* The live file that a killed process leaves behind is mostly zeros, which need no disk space. */
#pragma once

#include <sys/types.h>

/* Turns the unused blocks of an ended child's live file into holes, and gives their space back to
 * the run. What the file reads as does not change. Where it cannot be done, nothing happens. */
void pt_remains_shrink(pid_t child);
