/* The value of PYTRACE_ARGS: a comma list of PATTERN or PATTERN:NAME+NAME.
 *
 * An item is split at its last colon, unless a backslash escapes that colon or the text after it
 * holds a '/' or a ']', and so belongs to a path or a glob. */
#pragma once

#include "format/base/text.h"

#define PT_ARGS_VARIABLE "PYTRACE_ARGS"
#define PT_ARGUMENT_RESULT "return"
#define PT_ARGUMENT_ALL "*"

struct pt_argument_item {
    struct pt_text pattern; /* as in pattern.h */
    struct pt_text names;   /* PT_ARGUMENT_ALL if the item gives none */
};

/* Takes the list's next item. False at its end. */
bool pt_argument_list_take(const char **list, struct pt_argument_item *item);

/* Takes the next of an item's names, without the stars of `*args` or `**kwargs`. False at their
 * end. */
bool pt_argument_names_take(struct pt_text *names, struct pt_text *name);

/* Takes the next part of a dotted name. False at its end. */
bool pt_argument_name_take_part(struct pt_text *name, struct pt_text *part);

/* False if the list has no item, or has a bad pattern or name. */
bool pt_argument_list_valid(const char *list);
