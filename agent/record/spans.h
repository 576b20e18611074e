/* Spans are frames that the program opens and closes itself, in any order. These functions record
 * only events that leave every other frame on the stack: where a span begins or ends beneath other
 * frames, those are closed, and opened again without counting a call. */
#pragma once

#include "agent/record/span_thread.h"

/* Opens `span`, whose depth is ignored, with PT_OP_CALL or PT_OP_RESUME. It goes on top, or beneath
 * a frame near the top whose symbol is `beneath`. If the result is true, record the span's
 * arguments, and then call pt_span_settle. */
bool pt_span_open(struct pt_span_thread *thread, struct pt_open_span span, enum pt_op op,
                  uint32_t beneath);
void pt_span_settle(struct pt_span_thread *thread);

/* Closes the innermost open span of this key with PT_OP_EXIT or PT_OP_UNWIND, and returns its
 * owner. If there is none, it records nothing and returns NULL. */
const void *pt_span_close(uintptr_t key, enum pt_op op);

/* Closes it likewise, as suspended. A span that is resumed with this `call_key` continues it. The
 * key must be odd, so that it is no coroutine's. */
void pt_span_suspend(uintptr_t key, uint64_t call_key);

/* A greenlet keeps its spans. Call the first before a switch is recorded, and the second after the
 * new stack's frames. */
void pt_spans_leave_stack(void);
void pt_spans_enter_stack(uint64_t stack_id);
