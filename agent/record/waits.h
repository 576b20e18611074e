/* Records a call that may block, with or without the GIL:
 *
 *     struct pt_waiting waiting;
 *     pt_wait_begin(&waiting, cause, holder, target);
 *     result = blocking_call();
 *     if (pt_wait_end(&waiting))
 *         pt_wait_record(&waiting, cause, target);
 *
 * Between the first two, the wait is shown in the slot's header. A reader of a running or killed
 * process finds it there, as does the seal at exit. Any event of the thread takes it away, so
 * surround only the call that blocks, and each attempt separately.
 *
 * All of these preserve errno, and none gives a thread a buffer. */
#pragma once

#include "agent/record/cursor.h"
#include "format/base/text.h"

/* A shorter call is not recorded. */
#define PT_WAIT_MIN_NS 100000

struct pt_waiting {
    uint64_t start_ns; /* 0 if this wait is not followed */
    uint64_t end_ns;
    uint64_t state; /* the slot's, at the start */
};

/* False while the thread is not recording, and inside another wait, as in a signal handler. */
static inline bool pt_wait_can_begin(void)
{
    const struct pt_cursor *cursor = pt_cursor;
    return cursor->generation && (uint32_t)cursor->state &&
           !atomic_load_explicit(&cursor->paused_order, memory_order_relaxed) &&
           atomic_load_explicit(&cursor->slot->wait_state, memory_order_relaxed) != cursor->state;
}

/* Only events renew the cursor's anchor, so a loop of calls to libc needs one of its own. */
extern PT_THREAD_LOCAL struct pt_clock_anchor pt_wait_anchor;

static inline uint64_t pt_wait_clock_ns(const struct pt_cursor *cursor)
{
    uint64_t ticks = pt_clock_ticks(), elapsed = ticks - cursor->anchor_ticks;
    if (elapsed < cursor->window)
        return cursor->slot->start_ns +
               ((elapsed * cursor->rate + cursor->base) >> 32) * PT_UNIT_NS;
    elapsed = ticks - pt_wait_anchor.ticks;
    if (PT_LIKELY(elapsed < pt_wait_anchor.window))
        return pt_wait_anchor.ns + (elapsed * pt_wait_anchor.rate >> 32);
    pt_wait_anchor = pt_clock_take_anchor();
    return pt_wait_anchor.ns;
}

/* Copies the target into the slot's free words. Returns its size there, or 0 if there is no room.
 */
uint16_t pt_wait_show_target(struct pt_text target);

/* `holder` is a lock's, or 0. `target` is empty if it is not known. */
static inline void pt_wait_begin(struct pt_waiting *waiting, enum pt_wait_cause cause,
                                 uint64_t holder, struct pt_text target)
{
    waiting->start_ns = 0;
    if (!pt_wait_can_begin())
        return;
    const struct pt_cursor *cursor = pt_cursor;
    struct pt_live_slot *slot = cursor->slot;
    waiting->start_ns = pt_wait_clock_ns(cursor);
    atomic_store_explicit(&slot->wait_start_ns, waiting->start_ns, memory_order_relaxed);
    /* A reader that sees the same start before and after its copy has one wait's fields. */
    atomic_thread_fence(memory_order_release);
    slot->wait_cause = cause;
    slot->wait_target_size = target.size ? pt_wait_show_target(target) : 0;
    slot->wait_holder = holder;
    waiting->state = cursor->state;
    atomic_store_explicit(&slot->wait_state, cursor->state, memory_order_release);
}

#define PT_WAIT_SHORT_TARGET_SIZE 48

/* Gives a target to a wait that has just begun without one. It is faster than pt_wait_begin for a
 * short target, but reads PT_WAIT_SHORT_TARGET_SIZE bytes whatever the target's size. */
static inline void pt_wait_add_target(const struct pt_waiting *waiting, struct pt_text target)
{
    const struct pt_cursor *cursor = pt_cursor;
    uint32_t first = (uint32_t)cursor->state + 1;
    if (!waiting->start_ns || !target.size)
        return;
    if (target.size <= PT_WAIT_SHORT_TARGET_SIZE &&
        first + PT_WAIT_SHORT_TARGET_SIZE / sizeof(uint64_t) < cursor->limit)
        memcpy(&cursor->slot->words[first], target.bytes, PT_WAIT_SHORT_TARGET_SIZE);
    else
        target.size = pt_wait_show_target(target);
    __atomic_store_n(&cursor->slot->wait_target_size, (uint16_t)target.size, __ATOMIC_RELEASE);
}

/* False in the child of a vfork, which runs with its parent's buffer. The thread must have one. */
bool pt_wait_is_in_own_process(void);

/* Whether the thread is recording, and is in a place where it is safe to. */
bool pt_wait_can_be_recorded(void);

/* Returns whether the wait was long enough to record, and may be recorded. */
static inline bool pt_wait_end(struct pt_waiting *waiting)
{
    const struct pt_cursor *cursor = pt_cursor;
    if (!waiting->start_ns || !cursor->slot)
        return false;
    atomic_store_explicit(&cursor->slot->wait_state, 0, memory_order_relaxed);
    waiting->end_ns = pt_wait_clock_ns(cursor);
    return PT_UNLIKELY(waiting->end_ns >= waiting->start_ns + PT_WAIT_MIN_NS) &&
           pt_wait_can_be_recorded();
}

/* The target that pt_wait_begin was given. Ask directly after pt_wait_end; it is valid until the
 * thread's next event. It is empty if there was no room for it. */
struct pt_text pt_wait_shown_target(const struct pt_waiting *waiting);

/* Records a wait for which pt_wait_end returned true. If the thread is inside functions that the
 * throttle muted, the wait is put inside frames of theirs. */
void pt_wait_record(const struct pt_waiting *waiting, enum pt_wait_cause cause,
                    struct pt_text target);

/* The same for a lock. `holder` is as in format/trace/holder.h, or 0. */
void pt_wait_record_lock(const struct pt_waiting *waiting, struct pt_text target, uint64_t holder);

/* Tells that the thread's signal mask is now the one that it runs Python with. While more signals
 * are blocked than that, it is taken to be in a signal handler, where nothing is recorded. */
void pt_wait_note_signal_mask(void);
bool pt_wait_has_usual_signal_mask(void);

/* Gives the symbols of the calling thread's innermost frames that are muted, innermost first, and
 * returns their number. It must work without the GIL. */
typedef size_t pt_muted_frames_finder(uint32_t *symbols, size_t capacity);

/* NULL if nothing is muted. */
void pt_wait_find_muted_frames_with(pt_muted_frames_finder *finder);
