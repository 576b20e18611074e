#include "viewer/analysis/call_arguments.h"

#include "viewer/base/memory.h"

#define ARGUMENTS_MAX 64

static void release_value(const struct pt_value *value)
{
    if (value->type == PT_IS_TEXT)
        free((char *)value->text);
}

void pt_call_arguments_set(struct pt_call_argument **arguments, uint32_t *count,
                           const struct pt_event *event)
{
    size_t at = 0;
    while (at < *count && (*arguments)[at].label != event->label)
        at++;
    if (at == ARGUMENTS_MAX)
        return;
    if (at < *count)
        release_value(&(*arguments)[at].value);
    else
        *arguments = pt_grow(*arguments, (*count)++, sizeof **arguments);
    (*arguments)[at] = (struct pt_call_argument){event->label, event->value};
    if (event->value.type == PT_IS_TEXT)
        (*arguments)[at].value.text = pt_strdup(event->value.text);
}

void pt_call_arguments_free(struct pt_call_argument *arguments, uint32_t count)
{
    for (size_t i = 0; i < count; i++)
        release_value(&arguments[i].value);
    free(arguments);
}
