#include "viewer/commands/trace_arguments.h"

#include "viewer/base/memory.h"
#include "viewer/trace/names.h"

/* Frees `words`. */
static char *add_argument(char *words, const char *prefix, const char *word)
{
    char *quoted = pt_shell_quote(word), *longer = pt_format("%s %s%s", words, prefix, quoted);
    free(quoted);
    free(words);
    return longer;
}

char *pt_trace_arguments(char *const *paths, const char *run)
{
    char *words = pt_strdup("");
    for (; *paths; paths++)
        words = add_argument(words, **paths == '-' ? "./" : "", *paths);
    return run ? add_argument(words, "--run ", run) : words;
}
