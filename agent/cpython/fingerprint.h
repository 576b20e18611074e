/* Tells apart code objects that have the same name, file and first line. */
#pragma once

#include "agent/cpython/api.h"

/* A hash of what the code does: its instructions, constants, names and relative line numbers. It is
 * the same in every process of one Python version, wherever the function stands in its file, and
 * is at least PT_BODY_FIRST_HASH. No exception may be pending, and none of the program's code runs.
 *
 * `has_no_loop` is set if the instructions were read, and none jumps backwards. */
uint32_t pt_code_fingerprint(PyObject *code, bool *has_no_loop);
