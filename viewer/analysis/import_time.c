#include "viewer/analysis/import_time.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

struct imports {
    struct pt_sink sink;
    const struct pt_function *functions;
    struct pt_import_time time;
    uint64_t core_ns; /* the waits for a free core in the outermost import that is open */
};

/* How far below a frame an import is looked for, so that deep recursion takes no square time. */
#define SEARCH_DEPTH 2048

/* The outermost import at or below the frame, or NULL. */
static const struct pt_frame *find_outermost(const struct imports *imports,
                                             const struct pt_frame *frame)
{
    const struct pt_frame *found = NULL;
    for (size_t i = 0; i < SEARCH_DEPTH && frame->depth; i++, frame--)
        if (imports->functions[frame->function].kind == PT_KIND_IMPORT)
            found = frame;
    return found;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct imports *imports = (struct imports *)sink;
    if (event->type == PT_EVENT_WAIT &&
        pt_is_wait_for_core(event->wait.cause, event->wait.target) &&
        find_outermost(imports, frame))
        imports->core_ns += event->wait.off_cpu_ns;
}

static void add(struct pt_import_time *time, struct pt_import_time more)
{
    time->total_ns += more.total_ns;
    if (more.slowest_ns > time->slowest_ns) {
        time->slowest_ns = more.slowest_ns;
        time->slowest = more.slowest;
    }
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct imports *imports = (struct imports *)sink;
    const struct pt_function *function = &imports->functions[frame->function];
    if (function->kind != PT_KIND_IMPORT || find_outermost(imports, frame) != frame)
        return;
    uint64_t duration_ns = end_ns - frame->start_ns;
    duration_ns -= MIN(imports->core_ns, duration_ns);
    imports->core_ns = 0;
    add(&imports->time, (struct pt_import_time){duration_ns, duration_ns, function});
}

static struct imports *new_imports(const struct pt_function *functions)
{
    struct imports *imports = pt_alloc(1, sizeof *imports);
    *imports = (struct imports){{.leave = on_leave, .event = on_event}, functions};
    return imports;
}

static struct pt_sink *new_partial(const struct pt_sink *sink)
{
    return &new_imports(((const struct imports *)sink)->functions)->sink;
}

static size_t finish_partial(struct pt_sink *sink)
{
    return 0;
}

static void merge(struct pt_sink *sink, struct pt_sink *partial)
{
    add(&((struct imports *)sink)->time, pt_import_time_get(partial));
}

struct pt_sink *pt_import_time_new(const struct pt_functions *functions)
{
    static const struct pt_reducer reducer = {new_partial, finish_partial, merge,
                                              pt_import_time_free};
    struct imports *imports = new_imports(functions->items);
    imports->sink.reducer = &reducer;
    return &imports->sink;
}

void pt_import_time_free(struct pt_sink *sink)
{
    free(sink);
}

struct pt_import_time pt_import_time_get(const struct pt_sink *sink)
{
    return ((const struct imports *)sink)->time;
}
