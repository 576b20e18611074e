/* The process's spans that have begun and not ended. A span that can't stay on its thread's stack
 * until its end is *detached*: the trace then gets one event at its end, which describes all of it.
 * This table holds what that event needs. Call its functions within pt_span_thread_enter. */
#pragma once

#include "agent/record/span_thread.h"

/* Notes an argument of the span that the thread is opening. */
void pt_begun_span_note_argument(struct pt_span_thread *thread, uint64_t label,
                                 enum pt_value_type type, uint64_t bits, struct pt_text text);

/* Adds the span that the thread has just opened, as `thread->opening` describes it. If the table is
 * full, the oldest span is recorded as unfinished. */
void pt_begun_span_add(struct pt_span_thread *thread, const struct pt_open_span *span);

enum pt_span_change {
    PT_SPAN_UNCHANGED,
    PT_SPAN_SUSPENDED, /* with its generator or greenlet; a reader has now counted it as a call */
    PT_SPAN_RESUMED,
    PT_SPAN_DETACHED,
};

/* False if the span has ended. One whose serial is 0 is not in the table, and counts as begun. */
bool pt_begun_span_change(const struct pt_span_thread *thread, const struct pt_open_span *span,
                          enum pt_span_change change);

/* Ends a span that is on the thread's stack. Returns false if it is detached, in which case the
 * event for its end has been recorded. */
bool pt_begun_span_end(const struct pt_span_thread *thread, const struct pt_open_span *span,
                       enum pt_op op);

/* Ends a span that is not on the thread's stack. Of several with this key it takes the thread's
 * latest, or else the oldest. Returns it; its serial is 0 if there is none. */
struct pt_open_span pt_begun_span_end_detached(const struct pt_span_thread *thread, uintptr_t key,
                                               enum pt_op op);

/* How many spans have left the table that may still have been on some thread's stack. */
uint64_t pt_begun_spans_taken_count(void);

/* The key is about to mean another span, so the spans that have it can never end. */
void pt_begun_spans_forget_key(const struct pt_span_thread *thread, uintptr_t key);

/* Records the detached spans as unfinished. */
void pt_begun_spans_finish(const struct pt_span_thread *thread);
