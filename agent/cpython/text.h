/* Python strings as the bytes that a trace holds. */
#pragma once

#include "agent/cpython/api.h"
#include "agent/cpython/contents.h"
#include "format/base/bytes.h"

/* Copies a str as docs/format.md says, truncated to PT_TEXT_CHARACTERS_MAX; anything else, NULL
 * too, is empty. It runs no Python code and leaves the object as it is. The bytes end in a NUL;
 * they are NULL if memory ran out. */
struct pt_text pt_text_copy(PyObject *string);
void pt_text_free(struct pt_text text);

/* The characters of a plain ASCII str, which last as long as it does. Else the bytes are NULL. */
static inline struct pt_text pt_text_view_ascii(PyObject *string)
{
    if (!string || pt_type_of(string) != pt_py.PyUnicode_Type)
        return (struct pt_text){0};
    /* The bit below says that the characters follow the header. */
    unsigned wanted = pt_contents.string_ascii_bit | pt_contents.string_ascii_bit >> 1;
    if (!wanted || (PT_MEMBER(uint16_t, string, PT_STRING_STATE) & wanted) != wanted)
        return (struct pt_text){0};
    return (struct pt_text){(char *)string + pt_contents.string_ascii_text,
                            PT_MEMBER(size_t, string, PT_STRING_LENGTH)};
}

/* Copies the str at a path of attributes, as for pt_python_attribute_path. */
struct pt_text pt_text_of_attribute(PyObject *object, const char *path);

/* Whether a str equals ASCII text. */
bool pt_text_equals(PyObject *string, const char *ascii);
