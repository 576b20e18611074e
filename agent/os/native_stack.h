/* Limits how much of a thread's C stack the frame-evaluation hook may use. The hook costs stack for
 * each Python call, even in versions where untraced calls cost none. So it gets a small share of
 * each stack, the allowance, counted from the highest address at which the thread has run Python.
 */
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

/* The hot path's test. If it fails, the caller asks pt_native_stack_has_room. */
static inline bool pt_native_stack_is_within_allowance(void)
{
    return pt_native_stack_position() - pt_native_stack_allowance.lowest <
           pt_native_stack_allowance.size;
}

/* Recomputes the allowance, and tells whether the caller is within it. The answer is always false
 * on a stack of unknown size, such as a C coroutine's. */
bool pt_native_stack_has_room(void);

/* Empties the allowance until the next pt_native_stack_has_room. */
static inline void pt_native_stack_close(void)
{
    pt_native_stack_allowance.size = 0;
}

/* The size of the calling thread's allowance, in bytes. */
size_t pt_native_stack_share(void);

/* Finds the bounds of the calling thread's stack, once. That may allocate memory. The two functions
 * below only use the result, so a signal handler may call them. */
void pt_native_stack_measure(void);

/* Whether the caller is known to run on another stack than its thread's, such as a coroutine's. */
bool pt_native_stack_is_foreign(void);

/* Whether the memory is known to lie in the part of the thread's stack that is in use. */
bool pt_native_stack_holds(const void *address, size_t size);
