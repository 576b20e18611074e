#include "agent/record/span_thread.h"

#include "agent/cpython/api.h"
#include "agent/dispatch/open_frames.h"
#include "agent/record/pausing.h"
#include "agent/record/truncation.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Each thread counts its keys in a range of its own. */
#define KEY_RANGE_BITS 40

atomic_bool pt_spans_switch;

static pthread_key_t thread_end_key;
static PT_THREAD_LOCAL struct pt_span_thread *self;

static void free_parked(void *node)
{
    free(((struct pt_parked_spans *)node)->spans.items);
    free(node);
}

static void on_thread_end(void *value)
{
    struct pt_span_thread *caller = value;
    self = NULL;
    pt_stack_release(&caller->shadow.stack);
    tdestroy(caller->parked, free_parked);
    free(caller->spans.items);
    free(caller);
}

void pt_spans_enable(void)
{
    static bool has_key;
    has_key = has_key || !pthread_key_create(&thread_end_key, on_thread_end);
    atomic_store(&pt_spans_switch, has_key);
}

void pt_spans_disable(void)
{
    atomic_store(&pt_spans_switch, false);
}

bool pt_spans_are_recorded(void)
{
    return pt_spans_are_enabled() && pt_record_generation() && !pt_pausing_is_paused();
}

static struct pt_span_thread *new_caller(void)
{
    static _Atomic uintptr_t caller_count;
    struct pt_span_thread *caller = calloc(1, sizeof *caller);
    if (caller) {
        /* Odd, so that no key is an object's address. */
        caller->last_key = atomic_fetch_add(&caller_count, 1) << KEY_RANGE_BITS | 1;
        pthread_setspecific(thread_end_key, caller);
    }
    return caller;
}

/* A forked child has other ids, and none of its parent's spans. */
static void begin_generation(struct pt_span_thread *caller, uint32_t generation)
{
    caller->generation = generation;
    caller->spans.count = 0;
    tdestroy(caller->parked, free_parked);
    caller->parked = NULL;
    memset(caller->names, 0, sizeof caller->names);
}

void pt_caller_catch_up(void)
{
    if (!pt_spans_are_enabled() || pt_cursor->limit)
        return;
    int saved_errno = errno;
    const PyThreadState *own = pt_py.PyGILState_GetThisThreadState();
    /* A thread that Python does not know has no frames to wait for. */
    if (!own && pt_record_generation())
        pt_recorder_take_inherited();
    else if (own && own == pt_py.PyThreadState_GetUnchecked())
        pt_open_frames_catch_up(NULL);
    errno = saved_errno;
}

struct pt_span_thread *pt_span_thread_enter(void)
{
    if (!pt_spans_are_enabled())
        return NULL;
    int saved_errno = errno;
    uint32_t generation = pt_record_generation();
    if (generation && !self)
        self = new_caller();
    struct pt_span_thread *caller = self;
    if (!generation || !caller || caller->busy) {
        pt_record_lost();
        errno = saved_errno;
        return NULL;
    }
    caller->busy = true;
    caller->saved_errno = saved_errno;
    if (caller->generation != generation)
        begin_generation(caller, generation);
    return caller;
}

void pt_span_thread_leave(struct pt_span_thread *caller)
{
    errno = caller->saved_errno;
    caller->busy = false;
}

bool pt_span_thread_exists(void)
{
    return self;
}

/* Names from Python are within the limit already, but those from C can have any length. */
static uint32_t define_symbol(enum pt_kind kind, struct pt_text name, struct pt_text unit)
{
    char *name_copy, *unit_copy;
    const struct pt_symbol symbol = {
        .kind = kind,
        .name = pt_truncate_characters(name, &name_copy),
        .module = pt_truncate_characters(unit, &unit_copy),
    };
    uint32_t id = pt_record_symbol(&symbol);
    free(name_copy);
    free(unit_copy);
    return id;
}

uint32_t pt_span_thread_symbol(struct pt_span_thread *caller, enum pt_kind kind,
                               struct pt_text name, struct pt_text unit)
{
    uint64_t seed = unit.size ? XXH3_64bits(unit.bytes, unit.size) : kind;
    uint64_t hash = XXH3_64bits_withSeed(name.bytes, name.size, seed);
    __auto_type known = &caller->names[hash % PT_CACHED_NAMES];
    if (known->hash != hash || !known->id) {
        known->hash = hash;
        known->id = define_symbol(kind, name, unit);
    }
    if (!known->id)
        pt_record_lost();
    return known->id;
}
