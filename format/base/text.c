#include "format/base/text.h"

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct pt_text pt_text_trim(struct pt_text text)
{
    while (text.size && is_space(text.bytes[0]))
        text = pt_text_after(text, 1);
    while (text.size && is_space(text.bytes[text.size - 1]))
        text.size--;
    return text;
}

bool pt_text_is_keyword(struct pt_text text, const char *keyword)
{
    text = pt_text_trim(text);
    if (text.size != strlen(keyword))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        int c = (unsigned char)text.bytes[i];
        if ((c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c) != (unsigned char)keyword[i])
            return false;
    }
    return true;
}

bool pt_text_take(struct pt_text *text, char character)
{
    if (!text->size || text->bytes[0] != character)
        return false;
    *text = pt_text_after(*text, 1);
    return true;
}

bool pt_text_take_number(struct pt_text *text, unsigned base, uint64_t *number)
{
    size_t size = text->size;
    for (*number = 0; text->size && (unsigned)(text->bytes[0] - '0') < base;
         *text = pt_text_after(*text, 1))
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, text->bytes[0] - '0', number))
            return false;
    return text->size < size;
}
