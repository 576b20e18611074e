#include "viewer/analysis/held_up.h"

#include "viewer/base/memory.h"

struct pt_searched_frame {
    uint64_t start_ns;
    uint32_t function;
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

/* A frame in which a wait took time can't share its depth and its start with a later one. */
static bool was_searched(const struct pt_held_up_finder *finder, const struct pt_frame *frame)
{
    return frame->depth < finder->count &&
           finder->frames[frame->depth].start_ns == frame->start_ns &&
           finder->frames[frame->depth].function == frame->function;
}

/* multiprocessing starts its workers with `python -c`, and that line says nothing about a wait. */
static bool is_command_line(const struct pt_function *function)
{
    return !strcmp(function->file, "<string>") && !strcmp(function->plain_name, "<module>");
}

static void search(struct pt_held_up_finder *finder, const struct pt_frame *frame)
{
    const struct pt_function *function = &finder->functions[frame->function];
    struct pt_searched_frame *searched = &finder->frames[frame->depth];
    *searched = searched[-1];
    searched->start_ns = frame->start_ns;
    searched->function = frame->function;
    if (function->kind != PT_KIND_PYTHON || frame->function == PT_UNKNOWN_FUNCTION)
        return;
    if (function->group == PT_GROUP_APP && !is_command_line(function))
        searched->of_application = frame->function;
    else if (!searched->of_application && !is_plumbing(function))
        searched->outside_plumbing = frame->function;
}

uint32_t pt_held_up_find(struct pt_held_up_finder *finder, const struct pt_frame *frame)
{
    if (frame->depth >= finder->capacity) {
        finder->capacity = 2 * (size_t)frame->depth + 1;
        finder->frames = pt_resize(finder->frames, finder->capacity, sizeof *finder->frames);
        finder->frames[0] = (struct pt_searched_frame){0};
    }
    const struct pt_frame *known = frame;
    while (known->depth && !was_searched(finder, known))
        known--;
    while (known < frame)
        search(finder, ++known);
    finder->count = (size_t)frame->depth + 1;
    const struct pt_searched_frame *found = &finder->frames[frame->depth];
    return found->of_application ?: found->outside_plumbing ?: frame->function;
}

void pt_held_up_forget(struct pt_held_up_finder *finder)
{
    free(finder->frames);
    *finder = (struct pt_held_up_finder){finder->functions};
}
