/* Finds the class of a generated method, such as a dataclass's `__init__`, whose code object does
 * not name it. */
#pragma once

#include "agent/cpython/code.h"

/* "Class.method", to be freed with pt_text_free. Its bytes are NULL if the class of the call's
 * first argument does not have this code as a method. None of the program's code runs. */
struct pt_text pt_owner_method_name(const struct pt_code_use *use);
