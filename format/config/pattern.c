#include "format/config/pattern.h"

#include "format/config/glob.h"
#include "format/config/path_pattern.h"

static const char *const group_names[] = {
    [PT_GROUP_APP] = "@app",
    [PT_GROUP_STDLIB] = "@stdlib",
    [PT_GROUP_PACKAGES] = "@packages",
};

static struct pt_text without_dot_slash(struct pt_text path)
{
    return path.size > 2 && !memcmp(path.bytes, "./", 2) ? pt_text_after(path, 2) : path;
}

static bool match_path(struct pt_text glob, struct pt_text file, struct pt_text directory)
{
    bool names_a_path = memchr(glob.bytes, '/', glob.size) ||
                        (glob.size >= 3 && pt_text_is(pt_text_after(glob, glob.size - 3), ".py"));
    /* "./lib" is one directory, not every one of that name. */
    bool or_directory = without_dot_slash(glob).size == glob.size;
    glob = without_dot_slash(glob);
    file = without_dot_slash(file);
    if (pt_glob_match(glob, file))
        return true;

    struct pt_joined_text path = {.separator = '/', .tail = file};
    if (file.bytes[0] != '/' && file.bytes[0] != '<')
        path.head = directory;
    else if (directory.size && file.size > directory.size && file.bytes[directory.size] == '/' &&
             !memcmp(file.bytes, directory.bytes, directory.size) &&
             pt_glob_match(glob, pt_text_after(file, directory.size + 1)))
        return true;
    return names_a_path && pt_glob_match_last_components(glob, &path, or_directory);
}

static bool match_place(struct pt_text glob, const struct pt_pattern_subject *subject)
{
    struct pt_text file = subject->file, directory = subject->directory,
                   other = subject->other_base;
    bool has_other = other.size && glob.bytes[0] != '/' && !pt_texts_equal(other, directory);
    return match_path(glob, file, directory) ||
           pt_path_pattern_match(glob, directory, file, directory) ||
           (has_other && pt_path_pattern_match(glob, other, file, directory));
}

static bool match_subject(struct pt_text glob, const struct pt_pattern_subject *subject)
{
    struct pt_text name = subject->name;
    const char *dot = name.size ? memrchr(name.bytes, '.', name.size) : NULL;
    return pt_glob_match(glob, name) ||
           (dot && pt_glob_match(glob, pt_text_after(name, (size_t)(dot + 1 - name.bytes)))) ||
           pt_glob_match(glob, subject->module) ||
           pt_glob_match_joined(glob, &(struct pt_joined_text){subject->module, '.', name}) ||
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

static int group_of(struct pt_text item)
{
    for (size_t group = 0; group < PT_COUNT_OF(group_names); group++)
        if (pt_text_is_keyword(item, group_names[group]))
            return (int)group;
    return -1;
}

bool pt_pattern_is_decorator(struct pt_text item)
{
    return pt_text_is_keyword(item, "@profile");
}

bool pt_pattern_valid(struct pt_text item)
{
    return item.size && (item.bytes[0] != '@' || group_of(item) >= 0);
}

static bool is_valid(const char *list, bool for_lines)
{
    bool any = false;
    for (struct pt_text item; pt_patterns_take(&list, &item); any = true)
        if (!pt_pattern_valid(item) && !(for_lines && pt_pattern_is_decorator(item)))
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
        if (pt_glob_match(item, text))
            return true;
    return false;
}
