/* The source `waits`: when a thread was not running, and what it waited for. */
#include "agent/record/silent_threads.h"
#include "agent/sources/source.h"
#include "agent/sources/waits/blocking_calls.h"
#include "agent/sources/waits/locks/locks.h"
#include "agent/sources/waits/muted_frames.h"

static void start(const struct pt_source_start *setup)
{
    if (setup->is_main_interpreter) {
        pt_blocking_calls_start();
        pt_muted_frames_start(&setup->config->settings);
    }
    pt_locks_start(setup);
}

static void stop(void)
{
    pt_locks_stop();
    pt_muted_frames_stop();
    pt_blocking_calls_stop();
}

static void on_fork(void)
{
    pt_locks_on_fork();
    pt_muted_frames_on_fork();
}

static void on_tick(uint64_t now_ns)
{
    pt_silent_threads_measure(now_ns);
    pt_blocking_calls_tick();
}

const struct pt_source pt_source_waits = {
    .start = start,
    .stop = stop,
    .watches = pt_locks_watches,
    .on_function_seen = pt_muted_frames_on_function_seen,
    .on_tick = on_tick,
    .on_fork = on_fork,
    .on_library_loaded = pt_blocking_calls_wrap,
};
