/* Where code comes from when its file name is not an absolute path: who generated it, or which
 * directory a relative name refers to. That is known only while its module's body starts to run, so
 * it is remembered then for all the functions within. */
#pragma once

#include "agent/cpython/code.h"

/* Sets the symbol's group from its file and module. It replaces the file with a better one where
 * the code's own would mislead. */
void pt_origin_locate(const struct pt_code_use *use, struct pt_symbol *symbol);

/* As a recording begins: its working directory, which must stay valid. */
void pt_origin_set_directory(const char *directory);
