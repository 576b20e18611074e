/* Says in each process's trace which hook sees its calls. */
#include "agent/hooks/hooks.h"
#include "agent/sources/source.h"

static void start(const struct pt_source_start *setup)
{
    if (setup->is_main_interpreter)
        pt_hooks_describe();
}

/* A forked child has a trace file of its own. */
static void on_thread_found(bool has_frames)
{
    (void)has_frames;
    pt_hooks_describe();
}

const struct pt_source pt_source_hook = {
    .start = start,
    .on_thread_found = on_thread_found,
    .on_library_loaded = pt_hooks_meet_library,
};
