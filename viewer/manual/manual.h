/* The generated parts of the templates in this folder. Each is printed to stdout. */
#pragma once

#include "viewer/commands/command.h"

/* The man page's sections on the commands, the selection and the environment. */
void pt_manual_print_roff(void);

/* The completion's list of commands, and the function that describes each one's options. */
void pt_manual_print_bash(void);
