#include "viewer/analysis/held_up.h"

#include "format/base/bytes.h"

#include <string.h>

struct searched_frame {
    /* The innermost of each sort from this frame down, or PT_NO_FUNCTION. */
    uint32_t of_application, outside_plumbing;
};

/* Each name includes its submodules. */
static const char *const plumbing_modules[] = {
    "concurrent.futures._base",
    "http.client",
    "multiprocessing.connection",
    "multiprocessing.popen_fork",
    "multiprocessing.queues",
    "multiprocessing.synchronize",
    "os",
    "queue",
    "selectors",
    "socket",
    "ssl",
    "subprocess",
    "threading",
    "httpcore",
    "httpx",
    "psycopg",
    "psycopg2",
    "pymongo",
    "pymysql",
    "redis",
    "requests",
    "sqlalchemy",
    "urllib",
    "urllib3",
};

static bool is_plumbing(const struct pt_function *function)
{
    for (size_t i = 0; i < PT_COUNT_OF(plumbing_modules); i++) {
        size_t size = strlen(plumbing_modules[i]);
        if (!strncmp(function->module, plumbing_modules[i], size) &&
            (!function->module[size] || function->module[size] == '.'))
            return true;
    }
    return false;
}

/* multiprocessing starts its workers with `python -c`, and that line says nothing about a wait. */
static bool is_command_line(const struct pt_function *function)
{
    return !strcmp(function->file, "<string>") && !strcmp(function->plain_name, "<module>");
}

static void search(const struct pt_held_up_finder *finder, const struct pt_frame *frame,
                   struct searched_frame *searched)
{
    const struct pt_function *function = &finder->functions[frame->function];
    *searched = searched[-1];
    if (function->kind != PT_KIND_PYTHON || frame->function == PT_UNKNOWN_FUNCTION)
        return;
    if (function->group == PT_GROUP_APP && !is_command_line(function))
        searched->of_application = frame->function;
    else if (!searched->of_application && !is_plumbing(function))
        searched->outside_plumbing = frame->function;
}

uint32_t pt_held_up_find(struct pt_held_up_finder *finder, const struct pt_frame *frame)
{
    const struct pt_frame *stack = frame - frame->depth;
    size_t depth = pt_stack_cache_renew(&finder->stack, frame, sizeof(struct searched_frame));
    struct searched_frame *searched = finder->stack.values;
    for (; depth <= frame->depth; depth++)
        search(finder, &stack[depth], &searched[depth]);
    const struct searched_frame *found = &searched[frame->depth];
    return found->of_application ?: found->outside_plumbing ?: frame->function;
}

void pt_held_up_forget(struct pt_held_up_finder *finder)
{
    pt_stack_cache_release(&finder->stack);
}
