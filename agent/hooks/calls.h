/* From a code object that is entered or left to an event. Both call hooks end here. */
#pragma once

#include "agent/cpython/code.h"
#include "agent/record/record.h"

/* A code object's word is | generation 24 | watch 8 | tag without its op 32 |. A watched function
 * has a watch number, so it never matches here and always takes the slow path. */
static inline bool pt_calls_try(PyObject *code, enum pt_op op)
{
    struct pt_cursor *cursor = pt_cursor;
    uint64_t word = pt_code_word(code);
    return PT_LIKELY(word >> 32 == cursor->generation) &&
           pt_cursor_try(cursor, (uint32_t)word | op);
}

/* For when pt_calls_try fails. `frame` is as in frame.h. An exception may be pending. */
void pt_calls_record_slowly(PyObject *code, enum pt_op op, void *frame);

/* Makes the child of os.fork show its inherited frames at once, even if it calls nothing. */
void pt_calls_follow_forks(void);

/* Records that the calling thread is now on another stack, and the frames that are open there. */
void pt_calls_switch_stack(uint64_t stack_id);

/* The id under which this function's calls are being recorded now, or 0. */
uint32_t pt_calls_symbol(PyObject *code);

/* Puts a watch on a function that is being recorded. False if it can't have that one. */
bool pt_calls_add_watch(PyObject *code, unsigned watch);
