/* Makes a traced program's text safe to show. Every result is valid UTF-8, in which a byte that
 * could not be decoded reads \xNN. The caller frees it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum pt_escape {
    PT_ESCAPE_UTF8,     /* nothing more: for binary formats */
    PT_ESCAPE_TERMINAL, /* one line; control and bidi characters read \n, \x1b, \u202e */
    PT_ESCAPE_JSON,     /* a string in its quotes; it never has a surrogate escape */
    PT_ESCAPE_CSV,      /* a field, as for a terminal, with a ' before what could be a formula */
};

char *pt_escape(const char *text, enum pt_escape style);

/* The terminal columns that escaped text takes. */
size_t pt_text_width(const char *escaped);

/* Shortens escaped text in place to `width` columns, at least 4, with "..." for what is cut. */
void pt_text_fit(char *escaped, size_t width, bool keep_end);
