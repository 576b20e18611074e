#include "format/config/glob.h"

/* How much of a text a glob must match. */
enum reach {
    WHOLE,
    WHOLE_OR_DIRECTORY,
};

static size_t joined_size(const struct pt_joined_text *text)
{
    return text->tail.size + (text->head.size ? text->head.size + 1 : 0);
}

static unsigned char joined_at(const struct pt_joined_text *text, size_t at)
{
    if (!text->head.size)
        return (unsigned char)text->tail.bytes[at];
    if (at == text->head.size)
        return (unsigned char)text->separator;
    return (unsigned char)(at < text->head.size ? text->head.bytes[at]
                                                : text->tail.bytes[at - text->head.size - 1]);
}

/* Tests `byte` against the set that starts `glob`. Returns the set's size, or 0 if it lacks its
 * ']'. */
static size_t test_set(struct pt_text glob, unsigned char byte, bool *matches)
{
    const unsigned char *set = (const unsigned char *)glob.bytes;
    bool negated = glob.size > 1 && (set[1] == '!' || set[1] == '^'), found = false;
    size_t first = negated ? 2 : 1;
    for (size_t at = first; at < glob.size; at++) {
        if (set[at] == ']' && at > first) {
            *matches = found != negated;
            return at + 1;
        }
        unsigned char low = set[at];
        if (at + 2 < glob.size && set[at + 1] == '-' && set[at + 2] != ']')
            at += 2;
        found |= byte >= low && byte <= set[at];
    }
    return 0;
}

/* Matches the element that starts `glob`, other than '*', and advances *at. Returns the element's
 * size, or 0 if it does not match. */
static size_t match_element(struct pt_text glob, const struct pt_joined_text *text, size_t *at)
{
    unsigned char byte = joined_at(text, (*at)++);
    bool matches = false;
    if (glob.bytes[0] == '?') {
        while (byte >= 0xc0 && *at < joined_size(text) && (joined_at(text, *at) & 0xc0) == 0x80)
            ++*at;
        return 1;
    }
    size_t size = glob.bytes[0] == '[' ? test_set(glob, byte, &matches) : 0;
    if (!size) {
        size = glob.bytes[0] == '\\' && glob.size > 1 ? 2 : 1;
        matches = (unsigned char)glob.bytes[size - 1] == byte;
    }
    return matches ? size : 0;
}

/* Only the last '*' is ever retried, so no glob takes more than quadratic time. */
static bool match_from(struct pt_text glob, const struct pt_joined_text *text, size_t at,
                       enum reach reach)
{
    size_t size = joined_size(text), used = 0, star_used = 0, star_at = 0;
    while (at < size) {
        if (reach == WHOLE_OR_DIRECTORY && used == glob.size && joined_at(text, at) == '/')
            return true;
        if (used < glob.size && glob.bytes[used] == '*') {
            star_used = ++used;
            star_at = at;
            continue;
        }
        size_t element = used < glob.size ? match_element(pt_text_after(glob, used), text, &at) : 0;
        if (!element && !star_used)
            return false;
        used = element ? used + element : star_used;
        if (!element)
            at = ++star_at;
    }
    while (used < glob.size && glob.bytes[used] == '*')
        used++;
    return used == glob.size;
}

bool pt_glob_match(struct pt_text glob, struct pt_text text)
{
    return match_from(glob, &(struct pt_joined_text){.tail = text}, 0, WHOLE);
}

static struct pt_text without_last_slashes(struct pt_text glob)
{
    while (glob.size > 1 && glob.bytes[glob.size - 1] == '/')
        glob.size--;
    return glob;
}

bool pt_glob_match_path(struct pt_text glob, struct pt_text path)
{
    return match_from(without_last_slashes(glob), &(struct pt_joined_text){.tail = path}, 0,
                      WHOLE_OR_DIRECTORY);
}

bool pt_glob_match_joined(struct pt_text glob, const struct pt_joined_text *text)
{
    return match_from(glob, text, 0, WHOLE);
}

bool pt_glob_match_last_components(struct pt_text glob, const struct pt_joined_text *path,
                                   bool or_directory)
{
    for (size_t at = 0; at < joined_size(path); at++)
        if ((!at || joined_at(path, at - 1) == '/') &&
            match_from(without_last_slashes(glob), path, at,
                       or_directory ? WHOLE_OR_DIRECTORY : WHOLE))
            return true;
    return false;
}
