#include "agent/sources/waits/locks/blocking.h"

#include "agent/cpython/api.h"
#include "agent/os/got.h"
#include "agent/sources/waits/locks/waiters.h"

#include <pthread.h>
#include <semaphore.h>

PT_THREAD_LOCAL struct pt_lock_intent pt_lock_intent;

const char pt_condition_sleeper[] = "Condition";

static const struct {
    const char *name;
    enum pt_hold hold;
} uses[] = {
    [PT_USE_UNKNOWN] = {"a lock in C code", PT_HOLD_NONE},
    [PT_USE_LOCK_ACQUIRE] = {"Lock", PT_HOLD_ACQUIRED},
    [PT_USE_LOCK_WITH] = {"Lock", PT_HOLD_OWNED},
    [PT_USE_RLOCK] = {"RLock", PT_HOLD_OWNED},
    [PT_USE_SIMPLE_QUEUE] = {"SimpleQueue", PT_HOLD_NONE},
    [PT_USE_SEMAPHORE] = {"SemLock", PT_HOLD_NONE},
    [PT_USE_THREAD] = {PT_TARGET_THREAD, PT_HOLD_OWNED},
};

const char *pt_lock_use_name(enum pt_lock_use use)
{
    return uses[use].name;
}

static struct pt_waiter describe_wait(bool has_deadline)
{
    uintptr_t intent = pt_lock_intent.joining ?: pt_lock_intent.acquiring;
    enum pt_lock_use use = intent & PT_USE_MASK;
    const void *object = (const void *)(intent - use);
    const struct pt_lock *lock = object ? pt_lock_find(object) : NULL;
    const char *target = lock && lock->description ? lock->description : uses[use].name;
    if (target == pt_condition_sleeper && pt_lock_intent.last_released)
        target = pt_lock_intent.last_released;
    return (struct pt_waiter){object, target, has_deadline ? PT_HOLD_NONE : uses[use].hold};
}

static int (*real_wait)(sem_t *);
static int (*real_timed_wait)(sem_t *, const struct timespec *);
static int (*real_clock_wait)(sem_t *, clockid_t, const struct timespec *);
static int (*real_yield)(void);

/* A free-threaded build yields its core up to 40 times before it parks. On a busy machine that can
 * be the whole wait, so the wait begins at the first yield. */
static PT_THREAD_LOCAL struct pt_waiter spinner;

static int yield(void)
{
    if (pt_lock_intent.acquiring && !pt_lock_intent.is_spinning) {
        spinner = describe_wait(true);
        pt_waiter_begin(&spinner);
        pt_lock_intent.is_spinning = true;
    }
    return real_yield();
}

void pt_lock_end_spinning(void)
{
    pt_lock_intent.is_spinning = false;
    pt_waiter_end(&spinner);
}

static int call_libc(sem_t *semaphore, const clockid_t *clock, const struct timespec *deadline)
{
    if (clock)
        return real_clock_wait(semaphore, *clock, deadline);
    return deadline ? real_timed_wait(semaphore, deadline) : real_wait(semaphore);
}

static int block(sem_t *semaphore, const clockid_t *clock, const struct timespec *deadline)
{
    /* The interpreter also takes free locks this way, such as the one for its list of threads. */
    int value, result;
    if (!pt_lock_intent.is_spinning && !sem_getvalue(semaphore, &value) && value > 0)
        return call_libc(semaphore, clock, deadline);
    struct pt_waiter fresh = describe_wait(deadline);
    struct pt_waiter *waiter = pt_lock_intent.is_spinning ? &spinner : &fresh;
    if (pt_lock_intent.is_spinning)
        pt_waiter_set_hold(waiter, fresh.hold);
    else
        pt_waiter_begin(waiter);
    pt_lock_intent.is_spinning = false;
    pthread_cleanup_push(pt_waiter_abandon, waiter);
    result = call_libc(semaphore, clock, deadline);
    pthread_cleanup_pop(false);
    pt_waiter_end(waiter);
    return result;
}

static int wait_without_deadline(sem_t *semaphore)
{
    return block(semaphore, NULL, NULL);
}

static int wait_until(sem_t *semaphore, const struct timespec *deadline)
{
    return block(semaphore, NULL, deadline);
}

static int wait_by_clock(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    return block(semaphore, &clock, deadline);
}

bool pt_lock_follow_blocking(const void *address)
{
    if (pt_py.layout.free_threaded)
        pt_got_patch_library(address, "sched_yield", yield, (void *)&real_yield);
    pt_got_patch_library(address, "sem_timedwait", wait_until, (void *)&real_timed_wait);
    pt_got_patch_library(address, "sem_clockwait", wait_by_clock, (void *)&real_clock_wait);
    return pt_got_patch_library(address, "sem_wait", wait_without_deadline, (void *)&real_wait);
}
