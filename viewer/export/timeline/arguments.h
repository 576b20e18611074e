/* Holds arguments until their slice ends. A slice's lie on top of its callers'. */
#pragma once

#include "viewer/export/timeline/writer.h"

#define PT_ARGUMENTS_MAX 64 /* different keys on one slice or instant */

/* Zero-initialized, it is empty. */
struct pt_argument_stack {
    struct pt_slice_argument *items;
    uint32_t *depths; /* of each item's owner */
    size_t count, capacity;
};

/* Sets an argument of the innermost owner, and takes over its text. `function` is the owner's, or
 * NULL for an instant. A key that writers use for the function, such as "file", gets a "_" after
 * it. False means that the owner has too many. */
bool pt_arguments_set(struct pt_argument_stack *stack, uint32_t depth,
                      const struct pt_function *function, struct pt_slice_argument argument);

/* Adds `key: true`, whatever the limit. */
void pt_arguments_flag(struct pt_argument_stack *stack, uint32_t depth, const char *key);

/* Those of the innermost owner, if it is at `depth`. They last until the stack changes. */
struct pt_arguments pt_arguments_of(const struct pt_argument_stack *stack, uint32_t depth);
void pt_arguments_pop(struct pt_argument_stack *stack, uint32_t depth);

/* The stack must be empty. */
void pt_arguments_release(struct pt_argument_stack *stack);
