/* Case-sensitive globs: `*` is any text, `?` one character, `[a-z]` and `[!a-z]` a set of bytes,
 * and a backslash makes the next character stand for itself. fnmatch would not do, since it
 * depends on the traced program's locale and needs NUL-terminated copies. */
#pragma once

#include "format/base/text.h"

/* The text `head`, a separator and `tail`, without copying. With no head it is just the tail. */
struct pt_joined_text {
    struct pt_text head;
    char separator;
    struct pt_text tail;
};

/* Whether the glob matches the whole text. */
bool pt_glob_match(struct pt_text glob, struct pt_text text);
bool pt_glob_match_joined(struct pt_text glob, const struct pt_joined_text *text);

/* Whether the glob matches the whole of `path`, or the part before one of its slashes. */
bool pt_glob_match_path(struct pt_text glob, struct pt_text path);

/* Whether the glob matches the path from the start of some component to its end. With
 * `or_directory`, the match may also end before a slash. */
bool pt_glob_match_last_components(struct pt_text glob, const struct pt_joined_text *path,
                                   bool or_directory);
