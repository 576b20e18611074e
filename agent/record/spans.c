#include "agent/record/spans.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

/* How far down pt_span_open looks for the frame to go beneath. */
#define BENEATH_SEARCH_DEPTH 16

static PT_THREAD_LOCAL uint64_t current_stack_id;

static uint32_t symbol_at(const struct pt_span_thread *caller, uint32_t depth)
{
    return pt_tag_symbol(caller->shadow.stack.frames[depth]);
}

static void note_cut_short(void)
{
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&noted))
        pt_record_note(PT_NOTE_INFO, "a span was cut short: the function that began it left, or "
                                     "recording paused, before its end");
}

/* Forgets the spans that went with a frame beneath them. Only this file pushes spans, so one whose
 * symbol is still in its place is still open. */
static bool catch_up(struct pt_span_thread *caller)
{
    struct pt_span_list *spans = &caller->spans;
    if (!pt_shadow_stack_update(&caller->shadow)) {
        pt_record_lost();
        return false;
    }
    for (; spans->count; spans->count--) {
        const struct pt_open_span *top = &spans->items[spans->count - 1];
        if (top->depth <= caller->shadow.stack.depth &&
            symbol_at(caller, top->depth) == top->symbol)
            break;
        if (!top->owner)
            note_cut_short();
    }
    return true;
}

/* These two work from the mirror, which stays as it was until the next catch_up. */
static void close_above(const struct pt_span_thread *caller, uint32_t depth)
{
    for (uint32_t at = caller->shadow.stack.depth; at > depth; at--)
        pt_record(pt_tag(PT_OP_EXIT, symbol_at(caller, at)));
}

static void reopen_above(const struct pt_span_thread *caller, uint32_t depth)
{
    for (uint32_t at = depth + 1; at <= caller->shadow.stack.depth; at++)
        pt_record(pt_tag(PT_OP_OPEN, symbol_at(caller, at)));
}

static bool make_room(struct pt_span_list *spans)
{
    if (spans->count < spans->capacity)
        return true;
    size_t capacity = 2 * spans->capacity + 4;
    struct pt_open_span *items = reallocarray(spans->items, capacity, sizeof *items);
    if (!items) {
        pt_record_lost();
        return false;
    }
    *spans = (struct pt_span_list){items, spans->count, capacity};
    return true;
}

/* A new span always lies above those that are open. */
static uint32_t depth_beneath(const struct pt_span_thread *caller, uint32_t symbol)
{
    const struct pt_span_list *spans = &caller->spans;
    uint32_t top = caller->shadow.stack.depth;
    uint32_t floor = spans->count ? spans->items[spans->count - 1].depth : 0;
    for (uint32_t at = top; symbol && at > floor && top - at < BENEATH_SEARCH_DEPTH; at--)
        if (symbol_at(caller, at) == symbol)
            return at;
    return top + 1;
}

static void push(struct pt_span_thread *caller, struct pt_open_span span, enum pt_op op)
{
    caller->spans.items[caller->spans.count++] = span;
    close_above(caller, span.depth - 1);
    pt_record(pt_tag(op, span.symbol));
}

bool pt_span_open(struct pt_span_thread *caller, struct pt_open_span span, enum pt_op op,
                  uint32_t beneath)
{
    if (!span.symbol || !catch_up(caller) || !make_room(&caller->spans))
        return false;
    span.depth = depth_beneath(caller, beneath);
    push(caller, span, op);
    return true;
}

void pt_span_settle(struct pt_span_thread *caller)
{
    reopen_above(caller, caller->spans.items[caller->spans.count - 1].depth - 1);
}

static const void *close_span(struct pt_span_thread *caller, uintptr_t key, enum pt_op op)
{
    struct pt_span_list *spans = &caller->spans;
    size_t after = spans->count;
    while (after && spans->items[after - 1].key != key)
        after--;
    if (!after)
        return NULL;
    struct pt_open_span span = spans->items[after - 1];
    close_above(caller, span.depth);
    pt_record(pt_tag(op, span.symbol));
    reopen_above(caller, span.depth);
    for (; after < spans->count; after++) {
        spans->items[after - 1] = spans->items[after];
        spans->items[after - 1].depth--;
    }
    spans->count--;
    return span.owner;
}

const void *pt_span_close(uintptr_t key, enum pt_op op)
{
    struct pt_span_thread *caller = pt_span_thread_enter();
    if (!caller)
        return NULL;
    const void *owner =
        caller->spans.count && catch_up(caller) ? close_span(caller, key, op) : NULL;
    pt_span_thread_leave(caller);
    return owner;
}

static int compare_parked(const void *left, const void *right)
{
    const struct pt_parked_spans *a = left, *b = right;
    return PT_COMPARE(a->stack_id, b->stack_id);
}

static struct pt_span_thread *enter_if_used(void)
{
    return pt_span_thread_exists() && pt_spans_are_recorded() ? pt_span_thread_enter() : NULL;
}

void pt_spans_leave_stack(void)
{
    struct pt_span_thread *caller = enter_if_used();
    if (!caller)
        return;
    struct pt_parked_spans *parked =
        caller->spans.count && catch_up(caller) ? malloc(sizeof *parked) : NULL;
    if (parked)
        *parked = (struct pt_parked_spans){current_stack_id, caller->spans};
    void **node = parked ? tsearch(parked, &caller->parked, compare_parked) : NULL;
    if (node && *node == parked)
        caller->spans = (struct pt_span_list){0};
    else
        free(parked);
    pt_span_thread_leave(caller);
}

/* C calls are not opened again after a switch, so the stack may be shallower than it was. */
static void unpark(struct pt_span_thread *caller, const struct pt_span_list *spans)
{
    for (size_t i = 0; i < spans->count && catch_up(caller) && make_room(&caller->spans); i++) {
        struct pt_open_span span = spans->items[i];
        span.depth = MIN(span.depth, caller->shadow.stack.depth + 1);
        push(caller, span, PT_OP_OPEN);
        pt_span_settle(caller);
    }
}

void pt_spans_enter_stack(uint64_t stack_id)
{
    current_stack_id = stack_id;
    struct pt_span_thread *caller = enter_if_used();
    if (!caller)
        return;
    struct pt_parked_spans **node =
        tfind(&(struct pt_parked_spans){stack_id}, &caller->parked, compare_parked);
    if (node) {
        struct pt_parked_spans *parked = *node;
        tdelete(parked, &caller->parked, compare_parked);
        unpark(caller, &parked->spans);
        free(parked->spans.items);
        free(parked);
    }
    pt_span_thread_leave(caller);
}
