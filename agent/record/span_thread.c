#include "agent/record/span_thread.h"

#include "agent/record/pausing.h"
#include "agent/record/slices.h"
#include "agent/record/slow_calls.h"
#include "agent/record/truncation.h"

#include <errno.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Each thread numbers its spans in a range of its own. */
#define KEY_RANGE_BITS 40

atomic_bool pt_spans_switch;

static pthread_key_t thread_end_key;
static PT_THREAD_LOCAL struct pt_span_thread *self;

static void free_parked(struct pt_span_thread *thread)
{
    for (struct pt_parked_spans *parked = NULL;
         (parked = pt_hash_table_next(&thread->parked, PT_PARKED_SPANS, parked));)
        free(parked->spans.items);
    pt_hash_table_release(&thread->parked);
}

static void on_thread_end(void *value)
{
    struct pt_span_thread *thread = value;
    self = NULL;
    pt_stack_release(&thread->shadow.stack);
    free_parked(thread);
    free(thread->spans.items);
    pt_buffer_release(&thread->arguments);
    free(thread);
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

static struct pt_span_thread *new_thread(void)
{
    static _Atomic uintptr_t thread_count;
    struct pt_span_thread *thread = calloc(1, sizeof *thread);
    if (thread) {
        thread->last_serial = atomic_fetch_add(&thread_count, 1) << KEY_RANGE_BITS | 1;
        pthread_setspecific(thread_end_key, thread);
    }
    return thread;
}

/* A forked child has other ids, and none of its parent's spans. */
static void begin_generation(struct pt_span_thread *thread, uint32_t generation)
{
    thread->generation = generation;
    thread->spans.count = 0;
    free_parked(thread);
    memset(thread->names, 0, sizeof thread->names);
}

struct pt_span_thread *pt_span_thread_enter(void)
{
    if (!pt_spans_are_enabled())
        return NULL;
    int saved_errno = errno;
    uint32_t generation = pt_record_generation();
    if (generation && !self)
        self = new_thread();
    struct pt_span_thread *thread = self;
    if (!generation || !thread || thread->busy) {
        pt_record_lost();
        errno = saved_errno;
        return NULL;
    }
    thread->busy = true;
    thread->saved_errno = saved_errno;
    if (thread->generation != generation)
        begin_generation(thread, generation);
    return thread;
}

void pt_span_thread_leave(struct pt_span_thread *thread)
{
    errno = thread->saved_errno;
    thread->busy = false;
}

bool pt_span_thread_exists(void)
{
    return self;
}

bool pt_span_thread_gave(const struct pt_span_thread *thread, uint64_t serial)
{
    return serial >> KEY_RANGE_BITS == thread->last_serial >> KEY_RANGE_BITS;
}

/* Names from Python are within the limit already, but those from C can have any length. */
static uint32_t define_symbol(enum pt_kind kind, struct pt_text name, struct pt_text unit)
{
    char *name_copy, *unit_copy;
    name = pt_truncate_characters(name, &name_copy);
    unit = pt_truncate_characters(unit, &unit_copy);
    const struct pt_symbol symbol =
        unit.size ? pt_counter_label(name, unit, false) : (struct pt_symbol){kind, .name = name};
    uint32_t id = pt_record_symbol(&symbol);
    free(name_copy);
    free(unit_copy);
    return id;
}

static const struct pt_cached_name *look_up(struct pt_span_thread *thread, enum pt_kind kind,
                                            struct pt_text name, struct pt_text unit)
{
    uint64_t seed = unit.size ? XXH3_64bits(unit.bytes, unit.size) : kind;
    uint64_t hash = XXH3_64bits_withSeed(name.bytes, name.size, seed);
    struct pt_cached_name *known = &thread->names[hash % PT_CACHED_NAMES];
    if (known->hash != hash || !known->id) {
        known->hash = hash;
        known->id = define_symbol(kind, name, unit);
        known->slow_ns =
            kind == PT_KIND_SPAN ? pt_slow_calls_limit(&(struct pt_symbol){kind, .name = name}) : 0;
    }
    if (!known->id)
        pt_record_lost();
    return known;
}

uint32_t pt_span_thread_symbol(struct pt_span_thread *thread, enum pt_kind kind,
                               struct pt_text name, struct pt_text unit)
{
    return look_up(thread, kind, name, unit)->id;
}

struct pt_open_span pt_span_thread_name_span(struct pt_span_thread *thread, struct pt_text name)
{
    const struct pt_cached_name *known = look_up(thread, PT_KIND_SPAN, name, (struct pt_text){0});
    return (struct pt_open_span){.slow_ns = known->slow_ns, .symbol = known->id};
}
