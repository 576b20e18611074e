#include "viewer/base/threads.h"

#include <sched.h>
#include <signal.h>

uint64_t pt_job_count(uint64_t jobs)
{
    cpu_set_t cores;
    if (jobs)
        return jobs;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : (uint64_t)CPU_COUNT(&cores);
}

bool pt_worker_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    bool is_started = !pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return is_started;
}
