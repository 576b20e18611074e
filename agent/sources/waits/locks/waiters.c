#include "agent/sources/waits/locks/waiters.h"

#include "agent/record/record.h"
#include "agent/record/recorder.h"

#include <errno.h>
#include <sys/param.h>

/* An arrow costs more bytes than its wait, so short waits and long lines of waiters get none. */
#define ARROW_MIN_NS 1000000
#define ARROWS_PER_RELEASE 4

struct pt_waiter *_Atomic pt_waiter_lists[PT_WAITER_LISTS];

/* Guards the lists, their waiters and the variables below. Nothing is recorded while it is held. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_on;
static uint64_t last_arrow;

static struct pt_waiter *_Atomic *list_of(const void *object)
{
    return &pt_waiter_lists[pt_lock_hash(object) % PT_WAITER_LISTS];
}

void pt_waiters_start(void)
{
    is_on = true;
}

/* The waiters' slots are about to be unmapped, so no thread may reach them any more. */
void pt_waiters_stop(void)
{
    pthread_mutex_lock(&mutex);
    is_on = false;
    for (size_t i = 0; i < PT_WAITER_LISTS; i++)
        pt_waiter_lists[i] = NULL;
    pthread_mutex_unlock(&mutex);
}

void pt_waiters_forget(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset((void *)pt_waiter_lists, 0, sizeof pt_waiter_lists);
    last_arrow = 0;
}

/* A thread that waits for a Lock which it took itself is using that lock as a signal. */
static uint64_t owner_for(const struct pt_waiter *waiter)
{
    const struct pt_lock *lock = pt_lock_find(waiter->object);
    uint64_t owner = lock ? atomic_load(&lock->owner) : 0;
    enum pt_hold hold = MIN(pt_holder_hold(owner), waiter->hold);
    if (pt_holder_tid(owner) == waiter->tid && hold != PT_HOLD_OWNED)
        return 0;
    return pt_holder(pt_holder_tid(owner), pt_holder_symbol(owner), hold);
}

static void show_holder(const struct pt_waiter *waiter, uint64_t holder)
{
    __atomic_store_n(&waiter->slot->wait_holder, holder, __ATOMIC_RELAXED);
}

void pt_waiter_begin(struct pt_waiter *waiter)
{
    if (is_on)
        pt_wait_begin(&waiter->waiting, PT_WAIT_LOCK, 0, pt_text_of(waiter->target));
    if (!waiter->waiting.start_ns || !waiter->object)
        return;
    pthread_mutex_lock(&mutex);
    if (is_on) {
        waiter->slot = pt_cursor->slot;
        waiter->tid = waiter->slot->tid;
        waiter->released_ns = waiter->waiting.start_ns;
        struct pt_waiter *_Atomic *link = list_of(waiter->object);
        while (*link)
            link = &(*link)->next;
        *link = waiter;
        show_holder(waiter, owner_for(waiter));
    }
    pthread_mutex_unlock(&mutex);
}

void pt_waiter_set_hold(struct pt_waiter *waiter, enum pt_hold hold)
{
    pthread_mutex_lock(&mutex);
    waiter->hold = hold;
    if (is_on && waiter->slot)
        show_holder(waiter, owner_for(waiter));
    pthread_mutex_unlock(&mutex);
}

static void unlink_waiter(struct pt_waiter *waiter)
{
    if (!waiter->slot)
        return;
    pthread_mutex_lock(&mutex);
    struct pt_waiter *_Atomic *link = list_of(waiter->object);
    while (*link && *link != waiter)
        link = &(*link)->next;
    if (*link)
        *link = waiter->next;
    pthread_mutex_unlock(&mutex);
}

void pt_waiter_abandon(void *waiter)
{
    unlink_waiter(waiter);
    pt_wait_end(&((struct pt_waiter *)waiter)->waiting);
}

void pt_waiter_end(struct pt_waiter *waiter)
{
    unlink_waiter(waiter);
    if (!pt_wait_end(&waiter->waiting))
        return;
    /* A wait that timed out has seen no release. */
    uint64_t holder = waiter->holder ?: waiter->slot ? owner_for(waiter) : 0;
    pt_wait_record_lock(&waiter->waiting, pt_text_of(waiter->target),
                        pt_holder(pt_holder_tid(holder), pt_holder_symbol(holder), PT_HOLD_NONE));
    if (waiter->arrow)
        pt_record_event(PT_EVENT_FLOW_END, PT_FLOW_ENDS_WAIT, &waiter->arrow, 1);
}

void pt_waiters_tell_taken(const void *object)
{
    pthread_mutex_lock(&mutex);
    for (struct pt_waiter *waiter = *list_of(object); waiter; waiter = waiter->next)
        if (waiter->object == object)
            show_holder(waiter, owner_for(waiter));
    pthread_mutex_unlock(&mutex);
}

/* Consecutive ids compress well. Each process starts somewhere else. */
static uint64_t new_arrow(uint64_t holder, uint64_t now_ns)
{
    if (!last_arrow)
        last_arrow = (now_ns ^ holder) * 0x9e3779b97f4a7c15;
    return ++last_arrow;
}

/* Among holders that took about as long, the later one is preferred, since it woke the waiter. */
static bool is_to_blame(struct pt_waiter *waiter, uint64_t now_ns)
{
    uint64_t held_ns = now_ns - MIN(waiter->released_ns, now_ns);
    waiter->released_ns = now_ns;
    waiter->longest_hold_ns = MAX(waiter->longest_hold_ns, held_ns);
    return held_ns >= waiter->longest_hold_ns / 2;
}

void pt_waiters_tell_released(const void *object, enum pt_release release, uint32_t function)
{
    uint64_t holder = pt_holder(pt_cursor->slot->tid, function, PT_HOLD_NONE);
    uint64_t now_ns = pt_wait_clock_ns(pt_cursor), arrows[ARROWS_PER_RELEASE];
    size_t arrow_count = 0, place = 0;
    size_t places_with_arrow = release == PT_RELEASE_LOCK ? ARROWS_PER_RELEASE : 1;
    pthread_mutex_lock(&mutex);
    for (struct pt_waiter *waiter = *list_of(object); waiter; waiter = waiter->next) {
        if (waiter->object != object || waiter->is_signalled)
            continue;
        show_holder(waiter, 0);
        bool is_in_front = place++ < places_with_arrow;
        if (release == PT_RELEASE_SIGNAL)
            waiter->is_signalled = is_in_front;
        else if (!is_to_blame(waiter, now_ns))
            continue;
        waiter->holder = holder;
        waiter->arrow = 0;
        if (function && is_in_front && now_ns >= waiter->waiting.start_ns + ARROW_MIN_NS)
            waiter->arrow = arrows[arrow_count++] = new_arrow(holder, now_ns);
    }
    pthread_mutex_unlock(&mutex);
    for (size_t i = 0; i < arrow_count; i++)
        pt_record_event(PT_EVENT_FLOW_START, 0, &arrows[i], 1);
}
