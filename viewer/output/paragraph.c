#include "viewer/output/paragraph.h"

#include "viewer/output/text.h"

#include <stdlib.h>
#include <string.h>

#define CONTINUATION " \\"

/* In a command, a space between single quotes does not end a word. */
static char *end_of_word(char *word, bool is_command)
{
    for (bool is_quoted = false; *word && (is_quoted || *word != ' '); word++) {
        if (is_command && !is_quoted && word[0] == '\\' && word[1])
            word++;
        else if (is_command && *word == '\'')
            is_quoted = !is_quoted;
    }
    return word;
}

static void print_wrapped(FILE *out, const char *text, const char *prefix, size_t width,
                          bool is_command)
{
    const char *line_end = is_command ? CONTINUATION : "";
    char *escaped = pt_escape(text, PT_ESCAPE_TERMINAL);
    size_t indent = strlen(prefix), used = indent;
    fputs(prefix, out);
    for (char *word = escaped, *next; word; word = next) {
        char *end = end_of_word(word, is_command);
        next = *end ? end + 1 : NULL;
        *end = '\0';
        size_t word_width = pt_text_width(word), reserved = next ? strlen(line_end) : 0;
        if (word != escaped && used + 1 + word_width + reserved > width) {
            fprintf(out, "%s\n%*s", line_end, (int)indent, "");
            used = indent;
        } else if (word != escaped) {
            fputc(' ', out);
            used++;
        }
        fputs(word, out);
        used += word_width;
    }
    fputc('\n', out);
    free(escaped);
}

void pt_paragraph_print(FILE *out, const char *text, const char *prefix, size_t width)
{
    print_wrapped(out, text, prefix, width, false);
}

void pt_command_print(FILE *out, const char *command, const char *prefix, size_t width)
{
    print_wrapped(out, command, prefix, width, true);
}
