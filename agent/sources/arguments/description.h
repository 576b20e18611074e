/* Describes a value that is not recorded as a number or as text, such as `<list len=3>`. It never
 * runs the program's code. docs/sources.md lists the forms. */
#pragma once

#include "agent/cpython/api.h"
#include "format/base/text.h"

/* The most bytes in a recorded value's text, with the mark that ends a truncated one. */
#define PT_VALUE_TEXT_MAX 1024

/* It has room for more than is recorded, so that text which is too long can be seen to be so. */
struct pt_description {
    char bytes[PT_VALUE_TEXT_MAX + 8];
    size_t size;
};

/* It may leave an exception behind, and change errno. */
void pt_describe_value(struct pt_description *out, PyObject *value);
