/* Patterns that choose functions. Nothing here prints or depends on the locale.
 *
 * A list is comma-separated; space around an item is ignored. An item is a group (@app, @stdlib,
 * @packages) or a glob, as in glob.h. A backslash before a comma keeps it in its item. */
#pragma once

#include "format/trace/entry.h"

/* Tells processes that start elsewhere in which directory the run's patterns were given. */
#define PT_PATTERN_BASE_VARIABLE "PYTRACE_PATTERN_BASE"

struct pt_pattern_subject {
    struct pt_text name; /* qualified, where the interpreter knows it */
    struct pt_text module;
    struct pt_text file;
    struct pt_text directory; /* the program's working directory, or empty */
    enum pt_group group;
    struct pt_text other_base; /* where else a relative pattern may have been typed, or empty */
};

/* False if the list has no item, or names a group that does not exist. */
bool pt_patterns_valid(const char *list);

/* The same for one item. */
bool pt_pattern_valid(struct pt_text item);

/* Like pt_patterns_valid, but it may also hold @profile, which matches nothing and asks for that
 * decorator. */
bool pt_patterns_valid_for_lines(const char *list);
bool pt_pattern_is_decorator(struct pt_text item);

/* Takes the list's next item. False at its end. */
bool pt_patterns_take(const char **list, struct pt_text *item);

/* Whether an item is the subject's group, or matches the whole of one of these: its bare name, its
 * qualified name, its module, MODULE.NAME, or its path, absolute or relative to `directory`. A glob
 * that holds a '/' or ends in ".py" may also match just the path's last components, or a
 * directory in it. An item that names a directory, by any route, matches all files below that. */
bool pt_pattern_match(struct pt_text item, const struct pt_pattern_subject *subject);
bool pt_patterns_match(const char *list, const struct pt_pattern_subject *subject);

/* Whether a glob of the list matches the whole of `text`. Groups mean nothing here. */
bool pt_patterns_match_text(const char *list, struct pt_text text);
