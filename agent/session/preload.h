/* What the ways into the process have found. */
#pragma once

#include <stdbool.h>

/* Whether there is a supported interpreter, so that pt_py is filled in. It need not be traced. */
bool pt_preload_knows_python(void);

/* The process's argv, or NULL. */
char **pt_preload_arguments(void);
