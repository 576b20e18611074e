/* From a code object that is entered or left to an event. Both call hooks end here. */
#pragma once

#include "agent/dispatch/function_state.h"
#include "agent/record/record.h"

static inline bool pt_calls_try(uint64_t word, enum pt_op op)
{
    struct pt_cursor *cursor = pt_cursor;
    return PT_LIKELY(word >> 32 == cursor->generation) &&
           pt_cursor_try(cursor, (uint32_t)word | op);
}

/* Whether the function's events can be ignored from now on. */
static inline bool pt_calls_ignore(uint64_t word)
{
    const uint32_t either_way = PT_FUNCTION_LASTING | PT_FUNCTION_FRAMELESS;
    return (word >> 32 | either_way) == (pt_cursor->generation | PT_FUNCTION_DROPPED | either_way);
}

/* For when pt_calls_try fails. `frame` is as in frame.h. An exception may be pending. */
void pt_calls_record_slowly(PyObject *code, enum pt_op op, void *frame);

/* The id under which this function's calls are being recorded now, or 0. */
uint32_t pt_calls_symbol(PyObject *code);

/* Puts a watch on a function that is being recorded. False if it can't have that one. */
bool pt_calls_add_watch(PyObject *code, unsigned watch);
