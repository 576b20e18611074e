/* Finds the text that code was compiled from, where Python's tracebacks would look: in linecache,
 * in the file, or through the module's loader. It imports nothing and leaves linecache as it is. */
#pragma once

#include "agent/cpython/code.h"
#include "format/config/config.h"

/* As a recording begins. */
void pt_source_text_start(const struct pt_config *recording);

/* Takes one line, in UTF-8 and without its ending. Returns false when it has had enough. */
typedef bool pt_line_taker(void *context, struct pt_text line);

/* Passes on the lines from `first`, which counts from 1. A loader's Python code may run. */
void pt_source_text_read(const struct pt_code_use *use, const struct pt_symbol *symbol, int first,
                         pt_line_taker *take, void *context);

/* Tells that a module's body is about to run from this file, which may therefore have changed. */
void pt_source_text_expire(const char *file);
