/* Says whose a file is: the application's, the standard library's or an installed package's. */
#pragma once

#include "agent/cpython/api.h"
#include "format/trace/entry.h"

/* Finds the standard library. Call it as the main interpreter starts. */
void pt_groups_prepare(void);

/* For a source file or a shared library. */
enum pt_group pt_group_of_file(const char *file);
