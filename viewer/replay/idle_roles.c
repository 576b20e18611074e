#include "viewer/replay/idle_roles.h"

#include "format/base/bytes.h"
#include "format/config/glob.h"
#include "format/config/pattern.h"

#define SLEEP PT_IDLE_IF(SLEEP)
#define LOCK PT_IDLE_IF(LOCK)
#define POLL PT_IDLE_IF(POLL)
#define GIL PT_IDLE_IF(GIL)
#define CHILD PT_IDLE_IF(CHILD)
/* A poll of a single descriptor is recorded as a wait for that socket or pipe. */
#define INPUT (PT_IDLE_IF(SOCKET) | PT_IDLE_IF(FILE) | POLL)

static const struct pt_idle_role known_roles[] = {
    {PT_ROLE_STARTS_THREAD, 0, "threading.py", "_bootstrap,_bootstrap_inner,run"},
    {PT_ROLE_STARTS_PROCESS, 0, "multiprocessing/process.py", "_bootstrap,run"},

    /* Ways to wait. */
    {PT_ROLE_TAKES_ITEM, LOCK, "queue.py", "get"},
    {PT_ROLE_TAKES_ITEM, LOCK | INPUT, "multiprocessing/queues.py", "get"},
    {PT_ROLE_TAKES_ITEM, INPUT, "multiprocessing/connection.py", "recv,recv_bytes"},
    {PT_ROLE_JOINS, LOCK, "threading.py", "join,_shutdown"},
    {PT_ROLE_JOINS, LOCK, "queue.py", "join"},
    {PT_ROLE_JOINS, CHILD | INPUT, "multiprocessing/process.py", "join"},
    {PT_ROLE_JOINS, LOCK, "multiprocessing/pool.py", "map,starmap"},
    {PT_ROLE_JOINS, SLEEP | GIL, "joblib/parallel.py", "_retrieve"},
    {PT_ROLE_WAITS, LOCK, "multiprocessing/pool.py", "get,wait"},
    {PT_ROLE_WAITS, LOCK, "threading.py", "wait,wait_for,acquire,__enter__,_wait_for_tstate_lock"},
    {PT_ROLE_WAITS, LOCK, "distributed/utils.py", "wait"},
    {PT_ROLE_WAITS, POLL, "selectors.py", "select,_select"},
    {PT_ROLE_WAITS, INPUT, "multiprocessing/connection.py", "wait,poll,_poll,_recv*"},
    {PT_ROLE_WAITS, LOCK, "multiprocessing/synchronize.py", "wait,__enter__"},
    {PT_ROLE_WAITS, CHILD, "multiprocessing/popen_*.py", "wait,poll"},
    {PT_ROLE_WAITS, LOCK, "loky/backend/synchronize.py", "acquire,__enter__"},
    {PT_ROLE_WAITS, CHILD, "loky/backend/popen_*.py", "wait,poll"},
    {PT_ROLE_WAITS, LOCK, "gevent/_threading.py", "get,wait,acquire_with_timeout"},
    {PT_ROLE_PART_OF_CALLER, 0, "socket.py", "readinto"},
    {PT_ROLE_PART_OF_CALLER, 0, "ssl.py", "read,recv,recv_into"},

    /* Event loops. uvloop's has no Python frame, so it waits in the function that runs it. */
    {PT_ROLE_SERVES, INPUT, "asyncio/base_events.py", "_run_once"},
    {PT_ROLE_SERVES, POLL, "asyncio/runners.py", "run,close,_cancel_all_tasks"},
    {PT_ROLE_SERVES, POLL, "uvloop/__init__.py", "run"},
    {PT_ROLE_SERVES, POLL, "tornado/platform/asyncio.py", "start"},
    {PT_ROLE_SERVES, POLL, "trio/_core/_io_epoll.py", "get_events"},
    {PT_ROLE_SERVES, POLL, "gevent/hub.py", "run"},
    {PT_ROLE_SERVES, POLL, "gevent/libuv/loop.py", "run"},

    /* Servers that wait for a connection, for its next request, or for a worker to end. */
    {PT_ROLE_SERVES, INPUT, "socket.py", "accept"},
    {PT_ROLE_SERVES, INPUT, "socketserver.py", "serve_forever,handle_request"},
    {PT_ROLE_SERVES, 0, "socketserver.py", "process_request_thread"},
    {PT_ROLE_SERVES, INPUT, "http/server.py", "handle_one_request"},
    {PT_ROLE_SERVES, INPUT, "wsgiref/simple_server.py", "handle"},
    {PT_ROLE_SERVES, INPUT | LOCK | SLEEP, "gunicorn/arbiter.py",
     "sleep,wait_for_signals,spawn_workers,stop"},
    {PT_ROLE_SERVES, INPUT, "gunicorn/workers/sync.py", "wait"},
    {PT_ROLE_SERVES, 0, "gunicorn/workers/*.py", "handle_request"},
    {PT_ROLE_SERVES, INPUT | LOCK, "gunicorn/workers/gthread.py", "run,wait_for_*"},
    {PT_ROLE_SERVES, LOCK | SLEEP, "uvicorn/supervisors/*.py", "run,pause"},

    /* Workers that wait for their next item, and the helpers of their pools. */
    {PT_ROLE_SERVES, LOCK, "concurrent/futures/thread.py", "_worker"},
    {PT_ROLE_SERVES, LOCK | INPUT, "concurrent/futures/process.py", "_process_worker"},
    {PT_ROLE_SERVES, LOCK | INPUT, "multiprocessing/pool.py",
     "worker,_handle_tasks,_handle_results"},
    {PT_ROLE_SERVES, INPUT, "multiprocessing/managers.py", "serve_client"},
    {PT_ROLE_SERVES, LOCK, "multiprocessing/managers.py", "serve_forever"},
    {PT_ROLE_SERVES, INPUT, "multiprocessing/forkserver.py", "main"},
    {PT_ROLE_SERVES, INPUT, "resource_tracker.py", "main"},
    {PT_ROLE_SERVES, LOCK, "logging/handlers.py", "dequeue"},
    {PT_ROLE_SERVES, LOCK, "anyio/_backends/_asyncio.py", "run"},
    {PT_ROLE_SERVES, LOCK, "trio/_core/_thread_cache.py", "_work"},
    {PT_ROLE_SERVES, LOCK, "gevent/threadpool.py", "run"},
    {PT_ROLE_SERVES, LOCK, "distributed/threadpoolexecutor.py", "_worker"},
    {PT_ROLE_SERVES, LOCK | INPUT, "loky/process_executor.py", "_process_worker"},
    {PT_ROLE_SERVES, LOCK | INPUT, "torch/utils/data/_utils/worker.py", "_worker_loop"},
};

static const struct pt_idle_role *find_known(const struct pt_function *function)
{
    const char *dot = strrchr(function->plain_name, '.');
    struct pt_text name = pt_text_of(dot ? dot + 1 : function->plain_name);
    struct pt_joined_text path = {.tail = pt_text_of(function->file)};
    for (size_t i = 0; i < PT_COUNT_OF(known_roles); i++)
        if (pt_patterns_match_text(known_roles[i].names, name) &&
            pt_glob_match_last_components(pt_text_of(known_roles[i].file), &path, false))
            return &known_roles[i];
    return NULL;
}

const struct pt_idle_role *pt_idle_role_of(const struct pt_function *function,
                                           bool has_dask_workers)
{
    static const struct pt_idle_role application = {PT_ROLE_APPLICATION},
                                     library = {PT_ROLE_LIBRARY},
                                     part_of_caller = {PT_ROLE_PART_OF_CALLER},
                                     joins = {PT_ROLE_JOINS, LOCK};
    if (function->kind != PT_KIND_PYTHON)
        return &part_of_caller;
    if (function->group == PT_GROUP_APP)
        return &application;
    /* Without the workers in the trace, the client's wait is all that shows where the time went. */
    if (has_dask_workers && pt_function_is(function, "distributed.utils", "sync"))
        return &joins;
    return find_known(function) ?: &library;
}
