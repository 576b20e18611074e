/* Line events, of the functions that are chosen for them. */
#pragma once

#include "agent/cpython/code.h"

/* From 3.12: before calls are reported, and before that ends. Without a GIL other threads run
 * meanwhile, and a line without its call would be charged to the caller. */
void pt_lines_register(bool main_interpreter);
void pt_lines_detach_all(void);

/* When a chosen function is first seen in a recording. */
void pt_lines_attach(const struct pt_code_use *use, const struct pt_symbol *symbol, uint32_t id);

/* Whether this is a copy, such as cloudpickle sends to a worker, of a function that `@profile`
 * chose in another process. */
bool pt_lines_is_copy_of_decorated(const struct pt_code_use *use, const struct pt_symbol *symbol);

/* Records the line at which the innermost frame goes on. It ignores one below 1. */
void pt_lines_continue(int line);

/* Chooses or releases a function by its code object, from its next event on. */
void pt_lines_choose(PyObject *code, bool chosen);

/* line_source.c: puts the function's text into the trace, if it can be found. */
void pt_lines_record_source(const struct pt_code_use *use, const struct pt_symbol *symbol,
                            uint32_t id);
/* Whether `@profile` stands above the function in its source. */
bool pt_lines_source_is_decorated(const struct pt_code_use *use, const struct pt_symbol *symbol);

/* line_decorator.c: adds `profile` to the built-ins; chooses the functions within a callable. */
void pt_lines_provide_decorator(void);
void pt_lines_choose_within(PyObject *callable);
