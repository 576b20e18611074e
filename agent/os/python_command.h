/* Tells whether a command that is about to be executed starts Python. */
#pragma once

#include <stdbool.h>

struct pt_command_line {
    const char *program;     /* a path, or a name to look for in `search_path` */
    char *const *arguments;  /* with the program's name first, and NULL last */
    const char *search_path; /* like PATH; NULL for the default */
    int directory;           /* where relative paths start: a descriptor, or AT_FDCWD */
};

/* True for an interpreter, for a script whose #! line names one, and for a shell or a wrapper such
 * as `env` that is told to run either. What a script or any other program may start is unknown. */
bool pt_command_runs_python(const struct pt_command_line *command);
