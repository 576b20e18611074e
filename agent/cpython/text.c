#include "agent/cpython/text.h"

#include "agent/record/truncation.h"

#include <stdlib.h>

/* The interpreter's own encoders would cache the result in the object, or fail on surrogates. */
static uint8_t *put_character(uint8_t *at, unsigned character)
{
    bool escaped_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character >= 0x80 && !escaped_byte)
        return pt_put_utf8(at, character);
    *at = (uint8_t)character;
    return at + 1;
}

struct pt_text pt_text_copy(PyObject *string)
{
    struct pt_text ascii = pt_text_view_ascii(string);
    if (ascii.bytes && ascii.size <= PT_TEXT_CHARACTERS_MAX) {
        char *copy = malloc(ascii.size + 1);
        return copy ? (struct pt_text){memcpy(copy, ascii.bytes, ascii.size + 1), ascii.size}
                    : (struct pt_text){0};
    }
    ssize_t length = 0;
    if (string && pt_py.PyType_IsSubtype(pt_type_of(string), pt_py.PyUnicode_Type))
        length = pt_py.PyUnicode_GetLength(string);
    bool is_cut = length > PT_TEXT_CHARACTERS_MAX;
    length = length < 0 ? 0 : is_cut ? PT_TEXT_CHARACTERS_MAX - 1 : length;

    /* It is converted in place, since no character grows. */
    uint32_t *characters = malloc(4 * (size_t)length + sizeof PT_TRUNCATION_MARK);
    uint8_t *bytes = (uint8_t *)characters, *at = bytes;
    if (!bytes)
        return (struct pt_text){0};
    if (length && !is_cut && !pt_py.PyUnicode_AsUCS4(string, characters, length, 0))
        length = 0;
    for (ssize_t i = 0; i < length; i++)
        at = put_character(at, is_cut ? pt_py.PyUnicode_ReadChar(string, i) : characters[i]);
    at = (uint8_t *)stpcpy((char *)at, is_cut ? PT_TRUNCATION_MARK : "");
    return (struct pt_text){(char *)bytes, (size_t)(at - bytes)};
}

void pt_text_free(struct pt_text text)
{
    free((char *)text.bytes);
}

struct pt_text pt_text_of_attribute(PyObject *object, const char *path)
{
    PyObject *value = pt_python_attribute_path(object, path);
    struct pt_text text = pt_text_copy(value);
    pt_py.Py_DecRef(value);
    return text;
}

bool pt_text_equals(PyObject *string, const char *ascii)
{
    return string && pt_type_of(string) == pt_py.PyUnicode_Type &&
           !pt_py.PyUnicode_CompareWithASCIIString(string, ascii);
}
