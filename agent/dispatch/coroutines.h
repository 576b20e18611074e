/* Marks the suspensions and resumptions of coroutines, so that a reader can follow each call across
 * them. A call's key is the address of its frame. A first entry and a final exit have no mark. */
#pragma once

#include "agent/dispatch/function_state.h"
#include "agent/record/record.h"

/* Whether calls of this code are followed: it is a coroutine, an asynchronous generator, or a
 * generator that is made to be awaited. */
bool pt_coroutine_code_is_followed(PyObject *code);

/* The tag of the mark that goes before this entry or exit, or 0 if it needs none. */
uint32_t pt_coroutine_mark(const struct pt_call *call);

static inline uint64_t pt_coroutine_key(const struct pt_call *call)
{
    return (uintptr_t)(call->original_frame ?: call->frame);
}

/* Whether the function is a coroutine that needs nothing but its marks. */
static inline bool pt_coroutine_is_ordinary(uint64_t state)
{
    return state >> 32 == (pt_cursor->generation | PT_FUNCTION_COROUTINE);
}

/* Records an event and its mark, which may be 0, with one reading of the clock. False if they need
 * pt_calls_record_slowly. */
static inline bool pt_coroutine_try(uint32_t tag, uint32_t mark, uint64_t key)
{
    return mark ? pt_cursor_try_marked(pt_cursor, mark, key, tag) : pt_cursor_try(pt_cursor, tag);
}
