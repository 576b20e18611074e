#include "format/config/pattern.h"

#include "format/config/path_pattern.h"

/* The text `head`, a separator and `tail`, without copying. With no head it is just the tail. */
struct joined {
    struct pt_text head;
    char separator;
    struct pt_text tail;
};

/* How much of a text a glob must match. */
enum reach {
    WHOLE,
    WHOLE_OR_DIRECTORY,
};

static const char *const group_names[] = {
    [PT_GROUP_APP] = "@app",
    [PT_GROUP_STDLIB] = "@stdlib",
    [PT_GROUP_PACKAGES] = "@packages",
};

static size_t joined_size(const struct joined *text)
{
    return text->tail.size + (text->head.size ? text->head.size + 1 : 0);
}

static unsigned char joined_at(const struct joined *text, size_t at)
{
    if (!text->head.size)
        return (unsigned char)text->tail.bytes[at];
    if (at == text->head.size)
        return (unsigned char)text->separator;
    return (unsigned char)(at < text->head.size ? text->head.bytes[at]
                                                : text->tail.bytes[at - text->head.size - 1]);
}

static struct pt_text after(struct pt_text text, size_t count)
{
    return (struct pt_text){text.bytes + count, text.size - count};
}

/* Tests `byte` against the set that starts `glob`. Returns the set's size, or 0 if it is open. */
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
static size_t match_element(struct pt_text glob, const struct joined *text, size_t *at)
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
static bool match_from(struct pt_text glob, const struct joined *text, size_t at, enum reach reach)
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
        size_t element = used < glob.size ? match_element(after(glob, used), text, &at) : 0;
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

static bool match(struct pt_text glob, struct pt_text text)
{
    return match_from(glob, &(struct joined){.tail = text}, 0, WHOLE);
}

static struct pt_text without_last_slashes(struct pt_text glob)
{
    while (glob.size > 1 && glob.bytes[glob.size - 1] == '/')
        glob.size--;
    return glob;
}

bool pt_glob_match_path(struct pt_text glob, struct pt_text path)
{
    return match_from(without_last_slashes(glob), &(struct joined){.tail = path}, 0,
                      WHOLE_OR_DIRECTORY);
}

static struct pt_text without_dot_slash(struct pt_text path)
{
    return path.size > 2 && !memcmp(path.bytes, "./", 2) ? after(path, 2) : path;
}

static bool match_path(struct pt_text glob, struct pt_text file, struct pt_text directory)
{
    bool names_a_path = memchr(glob.bytes, '/', glob.size) ||
                        (glob.size >= 3 && pt_text_is(after(glob, glob.size - 3), ".py"));
    /* "./lib" is one directory, not every one of that name. */
    enum reach reach = without_dot_slash(glob).size == glob.size ? WHOLE_OR_DIRECTORY : WHOLE;
    glob = without_dot_slash(glob);
    file = without_dot_slash(file);
    if (match(glob, file))
        return true;

    struct joined path = {.separator = '/', .tail = file};
    if (file.bytes[0] != '/' && file.bytes[0] != '<')
        path.head = directory;
    else if (directory.size && file.size > directory.size && file.bytes[directory.size] == '/' &&
             !memcmp(file.bytes, directory.bytes, directory.size) &&
             match(glob, after(file, directory.size + 1)))
        return true;
    for (size_t at = 0; names_a_path && at < joined_size(&path); at++)
        if ((!at || joined_at(&path, at - 1) == '/') &&
            match_from(without_last_slashes(glob), &path, at, reach))
            return true;
    return false;
}

static bool match_place(struct pt_text glob, const struct pt_pattern_subject *subject)
{
    struct pt_text file = subject->file, directory = subject->directory,
                   other = subject->other_base;
    bool has_other =
        other.size && glob.bytes[0] != '/' &&
        (other.size != directory.size || memcmp(other.bytes, directory.bytes, other.size) != 0);
    return match_path(glob, file, directory) ||
           pt_path_pattern_match(glob, directory, file, directory) ||
           (has_other && pt_path_pattern_match(glob, other, file, directory));
}

static bool match_subject(struct pt_text glob, const struct pt_pattern_subject *subject)
{
    struct pt_text name = subject->name;
    const char *dot = name.size ? memrchr(name.bytes, '.', name.size) : NULL;
    return match(glob, name) || (dot && match(glob, after(name, (size_t)(dot + 1 - name.bytes)))) ||
           match(glob, subject->module) ||
           match_from(glob, &(struct joined){subject->module, '.', name}, 0, WHOLE) ||
           (subject->file.size && match_place(glob, subject));
}

bool pt_patterns_take(const char **list, struct pt_text *item)
{
    const char *start = *list + strspn(*list, ", \t"), *at = start, *end = start;
    while (*at && *at != ',') {
        bool is_space = *at == ' ' || *at == '\t';
        at += at[0] == '\\' && at[1] ? 2 : 1;
        if (!is_space)
            end = at;
    }
    *item = (struct pt_text){start, (size_t)(end - start)};
    *list = at;
    return item->size;
}

static bool is_word(struct pt_text item, const char *word)
{
    size_t at = 0;
    while (at < item.size && word[at] && (item.bytes[at] | 0x20) == (word[at] | 0x20))
        at++;
    return item.bytes[0] == '@' && at == item.size && !word[at];
}

static int group_of(struct pt_text item)
{
    for (size_t group = 0; group < PT_COUNT_OF(group_names); group++)
        if (is_word(item, group_names[group]))
            return (int)group;
    return -1;
}

bool pt_pattern_is_decorator(struct pt_text item)
{
    return is_word(item, "@profile");
}

static bool is_valid(const char *list, bool for_lines)
{
    bool any = false;
    for (struct pt_text item; pt_patterns_take(&list, &item); any = true)
        if (item.bytes[0] == '@' && group_of(item) < 0 &&
            !(for_lines && pt_pattern_is_decorator(item)))
            return false;
    return any;
}

bool pt_patterns_valid(const char *list)
{
    return is_valid(list, false);
}

bool pt_patterns_valid_for_lines(const char *list)
{
    return is_valid(list, true);
}

bool pt_pattern_match(struct pt_text item, const struct pt_pattern_subject *subject)
{
    return item.bytes[0] == '@' ? group_of(item) == (int)subject->group
                                : match_subject(item, subject);
}

bool pt_patterns_match(const char *list, const struct pt_pattern_subject *subject)
{
    for (struct pt_text item; pt_patterns_take(&list, &item);)
        if (pt_pattern_match(item, subject))
            return true;
    return false;
}

bool pt_patterns_match_text(const char *list, struct pt_text text)
{
    for (struct pt_text item; pt_patterns_take(&list, &item);)
        if (match(item, text))
            return true;
    return false;
}
