#include "agent/record/spans.h"

#include "format/base/array.h"

#include <stdlib.h>
#include <sys/param.h>

/* How far down pt_span_open looks for the frame to go beneath. */
#define BENEATH_SEARCH_DEPTH 16

static PT_THREAD_LOCAL uint64_t current_stack_id;

static uint32_t symbol_at(const struct pt_span_thread *thread, uint32_t depth)
{
    return pt_tag_symbol(thread->shadow.stack.frames[depth]);
}

static void note_cut_short(void)
{
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&noted))
        pt_record_note(PT_NOTE_INFO, "a span was cut short: the function that began it left, or "
                                     "recording paused, before its end");
}

/* Forgets the spans that were closed by the exit of a frame beneath them. Only this file pushes
 * spans, so a span is still open if its symbol is still at its depth. */
static bool catch_up(struct pt_span_thread *thread)
{
    struct pt_span_list *spans = &thread->spans;
    if (!pt_shadow_stack_update(&thread->shadow)) {
        pt_record_lost();
        return false;
    }
    for (; spans->count; spans->count--) {
        const struct pt_open_span *top = &spans->items[spans->count - 1];
        if (top->depth <= thread->shadow.stack.depth &&
            symbol_at(thread, top->depth) == top->symbol)
            break;
        if (!top->owner)
            note_cut_short();
    }
    return true;
}

/* Marks a frame that is closed only to make way for a span, so that a reader sees one call. The
 * key is neither odd nor aligned, so that no other call has it. */
static void mark_displaced(enum pt_event_type type, uint32_t depth)
{
    pt_record_event(type, 0, &(uint64_t){(uint64_t)depth << 2 | 2}, 1);
}

/* These two work from the shadow stack, which stays as it was until the next catch_up. */
static void close_above(const struct pt_span_thread *thread, uint32_t depth)
{
    for (uint32_t at = thread->shadow.stack.depth; at > depth; at--) {
        mark_displaced(PT_EVENT_SUSPENDS, at);
        pt_record(pt_tag(PT_OP_EXIT, symbol_at(thread, at)));
    }
}

static void reopen_above(const struct pt_span_thread *thread, uint32_t depth)
{
    for (uint32_t at = depth + 1; at <= thread->shadow.stack.depth; at++) {
        mark_displaced(PT_EVENT_RESUMES, at);
        pt_record(pt_tag(PT_OP_OPEN, symbol_at(thread, at)));
    }
}

static bool make_room(struct pt_span_list *spans)
{
    bool has_room = PT_ARRAY_RESERVE(spans->items, spans->capacity, spans->count + 1);
    if (!has_room)
        pt_record_lost();
    return has_room;
}

/* A new span always lies above those that are open. */
static uint32_t depth_beneath(const struct pt_span_thread *thread, uint32_t symbol)
{
    const struct pt_span_list *spans = &thread->spans;
    uint32_t top = thread->shadow.stack.depth;
    uint32_t floor = spans->count ? spans->items[spans->count - 1].depth : 0;
    for (uint32_t at = top; symbol && at > floor && top - at < BENEATH_SEARCH_DEPTH; at--)
        if (symbol_at(thread, at) == symbol)
            return at;
    return top + 1;
}

static void push(struct pt_span_thread *thread, struct pt_open_span span, enum pt_op op)
{
    thread->spans.items[thread->spans.count++] = span;
    close_above(thread, span.depth - 1);
    if (op == PT_OP_RESUME && span.call_key)
        pt_record_event(PT_EVENT_RESUMES, 0, &span.call_key, 1);
    pt_record(pt_tag(op, span.symbol));
}

bool pt_span_open(struct pt_span_thread *thread, struct pt_open_span span, enum pt_op op,
                  uint32_t beneath)
{
    if (!span.symbol || !catch_up(thread) || !make_room(&thread->spans))
        return false;
    span.depth = depth_beneath(thread, beneath);
    push(thread, span, op);
    return true;
}

void pt_span_settle(struct pt_span_thread *thread)
{
    reopen_above(thread, thread->spans.items[thread->spans.count - 1].depth - 1);
}

static const void *close_span(struct pt_span_thread *thread, uintptr_t key, enum pt_op op,
                              uint64_t call_key)
{
    struct pt_span_list *spans = &thread->spans;
    size_t after = spans->count;
    while (after && spans->items[after - 1].key != key)
        after--;
    if (!after)
        return NULL;
    struct pt_open_span span = spans->items[after - 1];
    close_above(thread, span.depth);
    if (call_key)
        pt_record_event(PT_EVENT_SUSPENDS, 0, &call_key, 1);
    pt_record(pt_tag(op, span.symbol));
    reopen_above(thread, span.depth);
    for (; after < spans->count; after++) {
        spans->items[after - 1] = spans->items[after];
        spans->items[after - 1].depth--;
    }
    spans->count--;
    return span.owner;
}

static const void *close_own_span(uintptr_t key, enum pt_op op, uint64_t call_key)
{
    struct pt_span_thread *thread = pt_span_thread_enter();
    if (!thread)
        return NULL;
    const void *owner =
        thread->spans.count && catch_up(thread) ? close_span(thread, key, op, call_key) : NULL;
    pt_span_thread_leave(thread);
    return owner;
}

const void *pt_span_close(uintptr_t key, enum pt_op op)
{
    return close_own_span(key, op, 0);
}

void pt_span_suspend(uintptr_t key, uint64_t call_key)
{
    close_own_span(key, PT_OP_EXIT, call_key);
}

static struct pt_span_thread *enter_if_used(void)
{
    return pt_span_thread_exists() && pt_spans_are_recorded() ? pt_span_thread_enter() : NULL;
}

void pt_spans_leave_stack(void)
{
    struct pt_span_thread *thread = enter_if_used();
    if (!thread)
        return;
    bool is_new = false;
    struct pt_parked_spans *parked =
        thread->spans.count && catch_up(thread)
            ? pt_hash_table_add(&thread->parked, PT_PARKED_SPANS, &current_stack_id, &is_new)
            : NULL;
    if (is_new) {
        parked->spans = thread->spans;
        thread->spans = (struct pt_span_list){0};
    }
    pt_span_thread_leave(thread);
}

/* C calls are not opened again after a switch, so the stack may be shallower than it was. */
static void unpark(struct pt_span_thread *thread, const struct pt_span_list *spans)
{
    for (size_t i = 0; i < spans->count && catch_up(thread) && make_room(&thread->spans); i++) {
        struct pt_open_span span = spans->items[i];
        span.depth = MIN(span.depth, thread->shadow.stack.depth + 1);
        push(thread, span, PT_OP_OPEN);
        pt_span_settle(thread);
    }
}

void pt_spans_enter_stack(uint64_t stack_id)
{
    current_stack_id = stack_id;
    struct pt_span_thread *thread = enter_if_used();
    if (!thread)
        return;
    struct pt_parked_spans *parked =
        pt_hash_table_find(&thread->parked, PT_PARKED_SPANS, &stack_id);
    if (parked) {
        unpark(thread, &parked->spans);
        free(parked->spans.items);
        pt_hash_table_remove(&thread->parked, PT_PARKED_SPANS, parked);
    }
    pt_span_thread_leave(thread);
}
