/* Marks the suspensions and resumptions of coroutines, so that a reader can follow each call across
 * them. A call's key is the address of its frame. A first entry and a final exit have no mark. */
#pragma once

#include "agent/dispatch/function_state.h"
#include "agent/record/record.h"

/* Whether calls of this code are followed: it is a coroutine, an asynchronous generator, or a
 * generator that is made to be awaited. */
bool pt_coroutine_code_is_followed(PyObject *code);

/* Whether this is an exit that only suspends a generator or a coroutine. */
bool pt_call_is_suspension(const struct pt_call *call);

/* Records the mark that goes before this entry or exit, if it needs one. */
void pt_coroutine_mark(const struct pt_call *call);

/* Whether the function is a coroutine that needs nothing but its marks. */
static inline bool pt_coroutine_is_ordinary(uint64_t state)
{
    return state >> 32 == (pt_cursor->generation | PT_FUNCTION_COROUTINE);
}

/* These two are the hot path of an ordinary coroutine, with one reading of the clock for an event
 * and its mark. They return false if the event needs pt_calls_record_slowly. */

static inline bool pt_coroutine_try_entry(uint64_t state, enum pt_op op, const void *frame)
{
    if (op == PT_OP_CALL)
        return pt_cursor_try(pt_cursor, (uint32_t)state | op);
    return pt_cursor_try_marked(pt_cursor, pt_tag_extended(PT_EVENT_RESUMES, 1, 0),
                                (uintptr_t)frame, (uint32_t)state | op);
}

static inline bool pt_coroutine_try_exit(uint64_t state, const PyObject *code, const void *frame,
                                         bool suspends)
{
    if (!suspends)
        return pt_cursor_try(pt_cursor, (uint32_t)state | PT_OP_EXIT);
    return !(PT_FIELD(int, code, pt_py.layout.code_flags) & PT_CO_ASYNC_GENERATOR) &&
           pt_cursor_try_marked(pt_cursor, pt_tag_extended(PT_EVENT_SUSPENDS, 1, 0),
                                (uintptr_t)frame, (uint32_t)state | PT_OP_EXIT);
}
