/* Gives a Python function its name, module, file and group. */
#pragma once

#include "agent/cpython/code.h"

/* Fills in all but the symbol's body. False if memory ran out. Either way the symbol is to be
 * released. */
bool pt_code_describe(const struct pt_code_use *use, struct pt_symbol *symbol);
void pt_code_release_symbol(const struct pt_symbol *symbol);
