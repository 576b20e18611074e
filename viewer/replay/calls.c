#include "viewer/replay/calls.h"

#include "format/stack.h"
#include "viewer/base/memory.h"

#include <sys/param.h>

#define INLINE static inline __attribute__((always_inline))

_Static_assert(PT_BEGAN_CALL == (PT_OP_CALL & 3) && PT_BEGAN_RESUME == (PT_OP_RESUME & 3) &&
                   PT_BEGAN_OPEN == (PT_OP_OPEN & 3) && PT_ENDED_EXIT == (PT_OP_EXIT & 1) &&
                   PT_ENDED_UNWIND == (PT_OP_UNWIND & 1),
               "an operation's low bits say how a frame begins or ends");

/* Room is made for a whole chunk of entries, which keeps the check out of the inner loop. */
static void reserve(struct pt_calls *calls, size_t more)
{
    size_t needed = calls->depth + more + 1;
    if (needed <= calls->capacity)
        return;
    calls->capacity = MAX(needed, MIN(2 * needed, PT_DEPTH_MAX + 1));
    calls->frames = pt_resize(calls->frames, calls->capacity, sizeof *calls->frames);
}

void pt_calls_begin_thread(struct pt_calls *calls, const struct pt_thread *thread)
{
    reserve(calls, 0);
    calls->frames[0] = (struct pt_frame){.symbol = UINT32_MAX}; /* which no exit has */
    calls->symbols = &thread->process->symbols;
    calls->met_unknown_symbol = false;
}

static __attribute__((cold, noinline)) uint32_t find_rare(struct pt_calls *calls, uint32_t symbol)
{
    uint32_t function = pt_symbols_find(calls->symbols, symbol);
    calls->met_unknown_symbol |= function == PT_UNKNOWN_FUNCTION;
    return function;
}

INLINE struct pt_frame *push(struct pt_calls *calls, struct pt_frame *caller, uint32_t tag,
                             uint64_t time_ns, bool tells_enter)
{
    const struct pt_symbols *symbols = calls->symbols;
    uint32_t symbol = pt_tag_symbol(tag);
    uint32_t function = PT_LIKELY(symbol < symbols->dense_count) ? symbols->dense[symbol] : 0;
    if (PT_UNLIKELY(!function))
        function = find_rare(calls, symbol);
    struct pt_frame *frame = caller + 1;
    frame->start_ns = time_ns;
    frame->callees_ns = 0;
    frame->subcalls = 0;
    frame->function = function;
    frame->symbol = symbol;
    frame->depth = caller->depth + 1;
    frame->outermost = !calls->open_counts[function]++;
    frame->beginning = tag & 3;
    caller->subcalls += (tag & 3) != PT_BEGAN_OPEN;
    if (tells_enter)
        calls->sink->enter(calls->sink, frame);
    return frame;
}

INLINE struct pt_frame *pop(struct pt_calls *calls, struct pt_frame *frame, uint64_t time_ns,
                            enum pt_ending ending)
{
    calls->open_counts[frame->function]--;
    frame[-1].callees_ns += time_ns - frame->start_ns;
    calls->sink->leave(calls->sink, frame, time_ns, ending);
    return frame - 1;
}

static struct pt_frame *pop_to(struct pt_calls *calls, struct pt_frame *top, size_t depth,
                               uint64_t time_ns, enum pt_ending ending)
{
    while (top->depth > depth)
        top = pop(calls, top, time_ns, ending);
    return top;
}

/* Anything but an entry, or the exit of the innermost frame. It advances the event's payload. */
static __attribute__((noinline)) struct pt_frame *
follow_other(struct pt_calls *calls, struct pt_frame *top, struct pt_event *event)
{
    uint32_t tag = event->tag;
    if (pt_tag_leaves(tag)) {
        for (size_t at = top->depth; at && top->depth - at < PT_EXIT_SEARCH_DEPTH; at--)
            if (calls->frames[at].symbol == pt_tag_symbol(tag))
                return pop_to(calls, top, at - 1, event->time_ns, tag & 1);
        return top;
    }
    unsigned words = pt_tag_op(tag) == PT_OP_EXTENDED ? pt_tag_payload_words(tag) : 0;
    if (words && pt_tag_type(tag) == PT_EVENT_SWITCH)
        top = pop_to(calls, top, 0, event->time_ns, PT_ENDED_SUSPENDED);
    if (calls->sink->event)
        calls->sink->event(calls->sink, top, event);
    event->payload += words;
    return top;
}

/* The flags are constants, so that each copy of the loop has only the tests that it needs. */
INLINE bool follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns,
                   bool tells_enter, bool checks_depth)
{
    struct pt_frame *top = &calls->frames[calls->depth];
    struct pt_event other = {.payload = chunk->payload};
    const uint32_t *tags = chunk->tags, *times = chunk->times;
    uint64_t unit_ns = chunk->head.unit_ns;
    for (size_t i = 0, count = chunk->head.event_count; i < count; i++) {
        uint32_t tag = tags[i];
        uint64_t time_ns = start_ns + times[i] * unit_ns;
        if (pt_tag_enters(tag)) {
            if (checks_depth && top->depth == PT_DEPTH_MAX) {
                calls->depth = pop_to(calls, top, 0, time_ns, PT_ENDED_CLIPPED)->depth;
                return false;
            }
            top = push(calls, top, tag, time_ns, tells_enter);
        } else if (PT_LIKELY(tag >> 1 == ((uint64_t)top->symbol << 2 | PT_OP_EXIT >> 1))) {
            top = pop(calls, top, time_ns, tag & 1);
        } else {
            other.time_ns = time_ns;
            other.tag = tag;
            top = follow_other(calls, top, &other);
        }
    }
    calls->depth = top->depth;
    return true;
}

bool pt_calls_follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    reserve(calls, chunk->head.event_count);
    if (calls->sink->enter || calls->depth + chunk->head.event_count > PT_DEPTH_MAX)
        return follow(calls, chunk, start_ns, calls->sink->enter != NULL, true);
    return follow(calls, chunk, start_ns, false, false);
}

void pt_calls_open_stated(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    reserve(calls, chunk->head.frame_count);
    for (size_t i = 0; i < chunk->head.frame_count; i++)
        push(calls, &calls->frames[calls->depth++], chunk->frames[i], start_ns,
             calls->sink->enter != NULL);
}

void pt_calls_close_all(struct pt_calls *calls, uint64_t time_ns, enum pt_ending ending)
{
    calls->depth = pop_to(calls, &calls->frames[calls->depth], 0, time_ns, ending)->depth;
}

void pt_calls_release(struct pt_calls *calls)
{
    free(calls->frames);
    free(calls->open_counts);
}
