#include "viewer/output/text.h"

#include "viewer/base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define LONGEST_ESCAPE 6
#define ELLIPSIS "..."
#define ELLIPSIS_SIZE (sizeof ELLIPSIS - 1)

/* Returns the size of the character at `text`, or 0 if it is not valid UTF-8. */
static size_t decode(const char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text[0];
    *character = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead > 0xf4)
        return 0;
    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t value = lead & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return size;
}

/* C0, DEL and C1; the line and paragraph separators; marks that reorder what a terminal shows. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *put_control(char *out, uint32_t character, enum pt_escape style)
{
    if (character == '\n' || character == '\t' || character == '\r')
        return stpcpy(out, character == '\n' ? "\\n" : character == '\t' ? "\\t" : "\\r");
    bool is_short = character < 0x80 && style != PT_ESCAPE_JSON;
    return out + sprintf(out, is_short ? "\\x%02x" : "\\u%04x", character);
}

static bool looks_like_formula(const char *text)
{
    text += strspn(text, " ");
    return *text && strchr("=+-@", *text);
}

char *pt_escape(const char *text, enum pt_escape style)
{
    char *result = pt_alloc(strlen(text) + 1, LONGEST_ESCAPE), *out = result;
    bool json = style == PT_ESCAPE_JSON, csv = style == PT_ESCAPE_CSV;
    bool quoted = json || (csv && strpbrk(text, "\",;"));
    if (quoted)
        *out++ = '"';
    if (csv && looks_like_formula(text))
        *out++ = '\'';
    while (*text) {
        uint32_t character;
        size_t size = decode(text, &character);
        if (!size) {
            out += sprintf(out, json ? "\\\\x%02x" : "\\x%02x", character);
        } else if (style != PT_ESCAPE_UTF8 && is_control(character)) {
            out = put_control(out, character, style);
        } else {
            if ((quoted && character == '"') || (json && character == '\\'))
                *out++ = json ? '\\' : '"';
            out = mempcpy(out, text, size);
        }
        text += size ? size : 1;
    }
    if (quoted)
        *out++ = '"';
    return pt_resize(result, (size_t)(out - result) + 1, 1);
}

/* Steps over one character, and returns its width. */
static size_t take_character(char const **text)
{
    uint32_t character;
    size_t size = decode(*text, &character);
    int width = wcwidth((wchar_t)character);
    *text += size ? size : 1;
    return width < 0 ? 1 : (size_t)width;
}

size_t pt_text_width(const char *escaped)
{
    size_t width = 0;
    while (*escaped)
        width += take_character(&escaped);
    return width;
}

void pt_text_fit(char *escaped, size_t width, bool keep_end)
{
    size_t left = pt_text_width(escaped), room = width - ELLIPSIS_SIZE;
    const char *at = escaped;
    if (left <= width)
        return;
    if (keep_end) {
        while (left > room)
            left -= take_character(&at);
        memmove(escaped + ELLIPSIS_SIZE, at, strlen(at) + 1);
        memset(escaped, '.', ELLIPSIS_SIZE);
        return;
    }
    size_t kept = 0;
    for (size_t used = take_character(&at); used <= room; used += take_character(&at))
        kept = (size_t)(at - escaped);
    memcpy(escaped + kept, ELLIPSIS, sizeof ELLIPSIS);
}
