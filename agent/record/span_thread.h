/* What is kept for each thread that records spans or other marks. */
#pragma once

#include "agent/record/record.h"
#include "agent/record/shadow_stack.h"
#include "format/base/array.h"
#include "format/base/hash_table.h"

#define PT_CACHED_NAMES 64

struct pt_open_span {
    uintptr_t key;     /* identifies the span when it is closed */
    const void *owner; /* the generator's frame that it is resumed with, or NULL */
    uint64_t call_key; /* if not 0, a resumption is marked with it: see pt_span_suspend */
    /* From pt_span_thread_new_serial. It is 0 for a span that always ends in the frame that began
     * it, which then needs no place among the begun spans. */
    uint64_t serial;
    uint64_t slow_ns; /* its limit under PYTRACE_KEEP_SLOW, or 0 */
    uint32_t symbol;
    uint32_t depth; /* its place in the shadow stack */
};

struct pt_span_list {
    struct pt_open_span *items; /* outermost first */
    size_t count, capacity;
};

/* The first entry of a span. */
struct pt_span_opening {
    uint64_t start_ns;
    uint64_t sequence_and_index; /* of the event: | its chunk's sequence 32 | index 32 | */
    size_t argument_bytes;
    uint32_t thread_number;
};

struct pt_span_thread {
    uint32_t generation;
    struct pt_shadow_stack shadow;
    struct pt_span_list spans;
    struct pt_hash_table parked; /* of struct pt_parked_spans */
    uint64_t last_serial;
    uint64_t taken_count; /* pt_begun_spans_taken_count, when `spans` was last checked */
    /* These three describe a new span, from pt_span_open until pt_span_settle. */
    bool is_opening;
    struct pt_span_opening opening;
    struct pt_buffer arguments;
    struct pt_cached_name {
        uint64_t hash, slow_ns;
        uint32_t id;
    } names[PT_CACHED_NAMES];
    bool busy;
    int saved_errno;
};

/* The open spans of a greenlet that is not running. */
struct pt_parked_spans {
    uint64_t stack_id;
    struct pt_span_list spans;
};
#define PT_PARKED_SPANS PT_HASH_LAYOUT(struct pt_parked_spans, stack_id)

extern atomic_bool pt_spans_switch;

/* Until this is called, once the recorder is initialized, the API does nothing. */
void pt_spans_enable(void);
void pt_spans_disable(void);

static inline bool pt_spans_are_enabled(void)
{
    return atomic_load_explicit(&pt_spans_switch, memory_order_acquire);
}

bool pt_spans_are_recorded(void);

/* Brackets each use of the recorder; no Python code may run inside. NULL if the thread is not
 * recording, and an event that is lost for that has been counted. */
struct pt_span_thread *pt_span_thread_enter(void);
void pt_span_thread_leave(struct pt_span_thread *thread);

/* Whether the calling thread has ever entered. */
bool pt_span_thread_exists(void);

/* Unique in the process, and odd, so that it can be a key that is no object's address. */
static inline uint64_t pt_span_thread_new_serial(struct pt_span_thread *thread)
{
    return thread->last_serial += 2;
}

bool pt_span_thread_gave(const struct pt_span_thread *thread, uint64_t serial);

/* A span of this name, with its symbol and its limit set. The symbol is 0 if recording has stopped.
 */
struct pt_open_span pt_span_thread_name_span(struct pt_span_thread *thread, struct pt_text name);

/* The id of a span or a label, without the recorder's lock if the thread used it lately. 0 if
 * recording has stopped. */
uint32_t pt_span_thread_symbol(struct pt_span_thread *thread, enum pt_kind kind,
                               struct pt_text name, struct pt_text unit);
