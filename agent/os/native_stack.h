/* The frame-evaluation hook costs C stack for each Python call. In 3.11, where calls use none
 * untraced, it costs a whole activation of the interpreter. So the hook may use only a small share
 * of each thread's stack, counted from the highest place at which the thread has run Python. */
#pragma once

#include "agent/os/thread_local.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The addresses at which the calling thread may use the hook. It starts empty. */
extern PT_THREAD_LOCAL struct pt_stack_allowance {
    uintptr_t lowest, size;
} pt_native_stack_allowance;

/* Taking a local variable's address instead would keep the caller from making tail calls. */
static inline uintptr_t pt_native_stack_position(void)
{
    uintptr_t position;
#ifdef __x86_64__
    __asm__("mov %%rsp, %0" : "=r"(position));
#else
    __asm__("mov %0, sp" : "=r"(position));
#endif
    return position;
}

/* The hot path's test. When it fails, pt_native_stack_has_room has the final word. */
static inline bool pt_native_stack_is_within_allowance(void)
{
    return pt_native_stack_position() - pt_native_stack_allowance.lowest <
           pt_native_stack_allowance.size;
}

/* Works out the allowance anew, and tells whether the caller is within it. It never is on a stack
 * of unknown size, such as a C coroutine's. */
bool pt_native_stack_has_room(void);

/* Empties the allowance until the next pt_native_stack_has_room. */
static inline void pt_native_stack_close(void)
{
    pt_native_stack_allowance.size = 0;
}

/* The size of the calling thread's allowance, in bytes. */
size_t pt_native_stack_share(void);
