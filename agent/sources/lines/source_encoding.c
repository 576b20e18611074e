#include "agent/sources/lines/source_encoding.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define NAME_SIZE 40
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define UTF8_BYTES_MAX 4

/* Looks for a comment such as "# -*- coding: latin-1 -*-" in the first two lines. */
static bool find_declaration(struct pt_text raw, char name[NAME_SIZE])
{
    const char *at = raw.bytes, *end = at + raw.size;
    for (int number = 1; number <= 2 && at < end; number++) {
        const char *next = memchr(at, '\n', (size_t)(end - at)) ?: end;
        char line[256];
        snprintf(line, sizeof line, "%.*s", (int)(next - at), at);
        const char *name_text = line + strspn(line, " \t\f\r");
        if (*name_text && *name_text != '#')
            return false;
        for (; (name_text = strstr(name_text, "coding")); name_text++)
            if (sscanf(name_text, "coding%*1[:=] %39[-a-zA-Z0-9_.]", name) == 1)
                return true;
        at = next + (next < end);
    }
    return false;
}

/* iconv spells some names with other separators than Python does: "euc-jp", "latin1". */
static bool open_decoder(const char *name, iconv_t *decoder)
{
    static const char *const separators[] = {"-", "", "_"};
    for (size_t i = 0; i < PT_COUNT_OF(separators); i++) {
        char spelled[NAME_SIZE], *out = spelled;
        for (const char *at = name; *at; at++)
            out = *at == '-' || *at == '_' ? stpcpy(out, separators[i]) : mempcpy(out, at, 1);
        *out = '\0';
        *decoder = iconv_open("UTF-8", spelled);
        if ((intptr_t)*decoder != -1)
            return true;
    }
    return false;
}

struct pt_text pt_source_decode(struct pt_text raw)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (raw.size >= mark && !memcmp(raw.bytes, BYTE_ORDER_MARK, mark))
        raw = (struct pt_text){raw.bytes + mark, raw.size - mark};
    char name[NAME_SIZE];
    iconv_t decoder;
    bool decodes = find_declaration(raw, name) && strncasecmp(name, "utf", 3) != 0 &&
                   open_decoder(name, &decoder);
    size_t room = decodes ? UTF8_BYTES_MAX * raw.size : raw.size, left = raw.size;
    char *text = malloc(room + 1), *out = text, *in = (char *)raw.bytes;
    if (text && !(decodes && iconv(decoder, &in, &left, &out, &room) != (size_t)-1))
        out = mempcpy(text, raw.bytes, raw.size);
    if (decodes)
        iconv_close(decoder);
    return (struct pt_text){text, (size_t)(out - text)};
}
