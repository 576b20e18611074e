/* For a report that suggests the next command to run. */
#pragma once

/* The arguments with which another command reads the same trace, each after a space and quoted for
 * a shell. `run` may be NULL. The caller frees them. */
char *pt_trace_arguments(char *const *paths, const char *run);
