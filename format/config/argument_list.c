#include "format/config/argument_list.h"

#include "format/config/pattern.h"

static bool has_character(struct pt_text text, char character)
{
    return memchr(text.bytes, character, text.size);
}

bool pt_argument_list_take(const char **list, struct pt_argument_item *item)
{
    struct pt_text text = {0};
    while (!text.size) {
        if (!pt_patterns_take(list, &text))
            return false;
        text = pt_text_trim(text);
    }
    *item = (struct pt_argument_item){text, pt_text_of(PT_ARGUMENT_ALL)};
    const char *colon = memrchr(text.bytes, ':', text.size);
    if (!colon || (colon > text.bytes && colon[-1] == '\\'))
        return true;
    size_t before = (size_t)(colon - text.bytes);
    struct pt_text names = pt_text_trim(pt_text_after(text, before + 1));
    if (has_character(names, '/') || has_character(names, ']'))
        return true;
    item->pattern = pt_text_trim((struct pt_text){text.bytes, before});
    if (names.size)
        item->names = names;
    return true;
}

/* After the last piece, the bytes of `rest` are NULL. */
static bool take_piece(struct pt_text *rest, char separator, struct pt_text *piece)
{
    if (!rest->bytes)
        return false;
    const char *end = memchr(rest->bytes, separator, rest->size);
    *piece = (struct pt_text){rest->bytes, end ? (size_t)(end - rest->bytes) : rest->size};
    *rest = end ? pt_text_after(*rest, piece->size + 1) : (struct pt_text){0};
    return true;
}

bool pt_argument_names_take(struct pt_text *names, struct pt_text *name)
{
    if (!take_piece(names, '+', name))
        return false;
    *name = pt_text_trim(*name);
    while (name->size > 1 && pt_text_take(name, '*'))
        continue;
    return true;
}

bool pt_argument_name_take_part(struct pt_text *name, struct pt_text *part)
{
    return take_piece(name, '.', part);
}

static bool is_identifier(struct pt_text text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.bytes[i], lower = byte | 0x20;
        if (byte < 0x80 && byte != '_' && !(lower >= 'a' && lower <= 'z') &&
            !(i && byte >= '0' && byte <= '9'))
            return false;
    }
    return text.size;
}

static bool is_valid_name(struct pt_text name)
{
    if (pt_text_is(name, PT_ARGUMENT_ALL))
        return true;
    for (struct pt_text part; pt_argument_name_take_part(&name, &part);)
        if (!is_identifier(part))
            return false;
    return true;
}

bool pt_argument_list_valid(const char *list)
{
    bool any = false;
    for (struct pt_argument_item item; pt_argument_list_take(&list, &item); any = true) {
        if (!pt_pattern_valid(item.pattern))
            return false;
        for (struct pt_text name; pt_argument_names_take(&item.names, &name);)
            if (!is_valid_name(name))
                return false;
    }
    return any;
}
