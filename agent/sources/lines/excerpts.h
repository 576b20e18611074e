/* The source text of a function whose lines are timed. */
#pragma once

#include "agent/cpython/code.h"

/* Puts the function's text into the trace, if it can be found. */
void pt_lines_record_source(const struct pt_code_use *use, const struct pt_symbol *symbol,
                            uint32_t id);

/* Whether `@profile` stands above the function in its source. */
bool pt_lines_source_is_decorated(const struct pt_code_use *use, const struct pt_symbol *symbol);
