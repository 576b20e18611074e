/* Shortens the program's text to what a trace has room for. Truncated text ends in a mark, and no
 * UTF-8 character is split. docs/api.md states the limits. */
#pragma once

#include "format/base/bytes.h"

#define PT_TRUNCATION_MARK "\xe2\x80\xa6" /* an ellipsis */

/* The most characters in a name, with the mark. */
#define PT_TEXT_CHARACTERS_MAX 4096

/* Copies text into `room` bytes, which must be enough for the mark, and returns the copy's size.
 * Text is also truncated at a NUL, where a reader would take it to end. */
size_t pt_truncate_into(char *out, size_t room, struct pt_text text);

/* Returns the text with at most PT_TEXT_CHARACTERS_MAX characters. The caller frees `*copy`, which
 * is NULL if the text was returned unchanged. */
struct pt_text pt_truncate_characters(struct pt_text text, char **copy);
