#include "viewer/export/timeline/arguments.h"

#include "viewer/base/memory.h"

static const char *unreserved(const char *key, const struct pt_function *function)
{
    static const char *const always[] = {"muted_", "suspended_", "unfinished_"};
    for (size_t i = 0; i < PT_COUNT_OF(always); i++)
        if (strlen(key) + 1 == strlen(always[i]) && !strncmp(key, always[i], strlen(key)))
            return always[i];
    if (!*function->file)
        return strcmp(key, "module") ? key : "module_";
    return !strcmp(key, "file") ? "file_" : !strcmp(key, "line") ? "line_" : key;
}

static void release_value(struct pt_value value)
{
    if (value.type == PT_IS_TEXT)
        free((void *)value.text);
}

static void push(struct pt_argument_stack *stack, uint32_t depth, struct pt_slice_argument argument)
{
    if (stack->count == stack->capacity) {
        stack->capacity = 2 * stack->capacity + 8;
        stack->items = pt_resize(stack->items, stack->capacity, sizeof *stack->items);
        stack->depths = pt_resize(stack->depths, stack->capacity, sizeof *stack->depths);
    }
    stack->items[stack->count] = argument;
    stack->depths[stack->count++] = depth;
}

bool pt_arguments_set(struct pt_argument_stack *stack, uint32_t depth,
                      const struct pt_function *function, struct pt_slice_argument argument)
{
    if (function)
        argument.key = unreserved(argument.key, function);
    size_t own_count = pt_arguments_of(stack, depth).count;
    for (size_t i = stack->count - own_count; i < stack->count; i++)
        if (!strcmp(stack->items[i].key, argument.key)) {
            release_value(stack->items[i].value);
            stack->items[i] = argument;
            return true;
        }
    if (own_count == PT_ARGUMENTS_MAX) {
        release_value(argument.value);
        return false;
    }
    push(stack, depth, argument);
    return true;
}

void pt_arguments_flag(struct pt_argument_stack *stack, uint32_t depth, const char *key)
{
    push(stack, depth, (struct pt_slice_argument){key, {PT_IS_TRUE}});
}

struct pt_arguments pt_arguments_of(const struct pt_argument_stack *stack, uint32_t depth)
{
    size_t first = stack->count;
    while (first && stack->depths[first - 1] == depth)
        first--;
    return (struct pt_arguments){stack->items ? stack->items + first : NULL, stack->count - first};
}

void pt_arguments_pop(struct pt_argument_stack *stack, uint32_t depth)
{
    while (stack->count && stack->depths[stack->count - 1] == depth)
        release_value(stack->items[--stack->count].value);
}

void pt_arguments_release(struct pt_argument_stack *stack)
{
    free(stack->items);
    free(stack->depths);
}
