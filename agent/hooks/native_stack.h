/* The frame-evaluation hook costs C stack for each Python call; in 3.11, where calls use none
 * untraced, it costs a whole interpreter frame. This keeps the program from running out.
 * A stack is only ever extended in place, since greenlet needs it contiguous. */
#pragma once

#include "agent/record/cursor.h"

extern PT_THREAD_LOCAL uintptr_t pt_native_stack_floor;

bool pt_native_stack_make_room(uintptr_t position);

/* False if the thread is near the end of a stack that cannot grow. */
static inline bool pt_native_stack_has_room(void)
{
    char here;
    uintptr_t position = (uintptr_t)&here;
    return PT_LIKELY(position >= pt_native_stack_floor) || pt_native_stack_make_room(position);
}

/* From now on, threads that the interpreter starts get a stack that fits its recursion limit. */
void pt_native_stack_enlarge_threads(void);
