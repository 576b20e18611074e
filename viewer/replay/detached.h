/* A detached span is one that did not stay on its thread's stack until its end: it outlived the
 * function that began it, or overlapped another span, or ended on another thread. Its stretches on
 * the stack end with PT_ENDED_DETACHED. The thread that ended it then has one event for all of it,
 * of the type PT_EVENT_DETACHED_SPAN. */
#pragma once

#include "viewer/replay/sink.h"

/* It ends at its event's time, and lasts only during the callback. */
struct pt_detached_span {
    /* A stretch that stands for whatever the span's stretches on the stack have not added to its
     * total. It lies on no stack, and has no time of its own. */
    struct pt_frame frame;
    enum pt_ending ending;
    uint64_t start_ns;
    bool has_beginning;               /* `start_ns` is its true start, and not that of the window */
    const struct pt_thread *thread;   /* on which it began, at `frame.origin` */
    const struct pt_event *arguments; /* of the type PT_EVENT_ARGUMENT */
    size_t argument_count;
};

/* The replay's state for one thread. Zero-initialized, it is ready. */
struct pt_detached_spans {
    const struct pt_thread *thread;
    bool has_mark;
    enum pt_span_exit mark; /* what the next exit means for a span */
    struct pt_event *arguments;
    size_t argument_count;
};

static inline bool pt_detached_is_own_event(uint32_t tag)
{
    return pt_tag_op(tag) == PT_OP_EXTENDED && pt_tag_type(tag) >= PT_EVENT_DETACHED_SPAN &&
           pt_tag_type(tag) <= PT_EVENT_SPAN_EXIT;
}

/* Reads such an event. Returns true if it ends a span, which it then describes in `span`. */
bool pt_detached_read(struct pt_detached_spans *spans, struct pt_event_reader *reader, uint32_t tag,
                      uint64_t time_ns, struct pt_detached_span *span);

/* Whether a span's frame is detached by the exit with this tag, which closes it. */
bool pt_detached_by_exit(const struct pt_detached_spans *spans, const struct pt_frame *frame,
                         uint32_t tag);

/* Frees the arguments that have been read so far. */
void pt_detached_forget_arguments(struct pt_detached_spans *spans);

/* Shortens the span so that it starts no earlier than this. */
void pt_detached_clip(struct pt_detached_span *span, uint64_t from_ns);
