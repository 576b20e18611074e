/* What the agent keeps about a function, in the 64 bits that each code object carries for it:
 *
 *     | generation 18 | flags 14 | tag without its operation 32 |
 *
 * With any flag set, the upper half never equals a cursor's generation, so the function's events
 * leave the hot path. */
#pragma once

#include "agent/cpython/code.h"
#include "agent/dispatch/listeners.h"
#include "agent/record/recorder.h"

enum {
    PT_FUNCTION_LISTENERS = PT_LISTENER_LIST_MAX, /* the number of its list */
    PT_FUNCTION_DROPPED = 0x100,                  /* its calls are not recorded */
    PT_FUNCTION_COUNTED = 0x200,                  /* the throttle is counting its calls */
    PT_FUNCTION_LINES = 0x400,                    /* the hooks report its lines */
    /* It was muted, or chosen for lines by name, and stays so in a forked child. */
    PT_FUNCTION_LASTING = 0x800,
    /* An extension sends its events, perhaps with an exception set. */
    PT_FUNCTION_FRAMELESS = 0x1000,
    PT_FUNCTION_COROUTINE = 0x2000, /* its suspensions are marked: see coroutines.h */
    PT_FUNCTION_FLAGS = (1 << PT_GENERATION_SHIFT) - 1,
};

static inline uint64_t pt_function_state(uint32_t generation_and_flags, uint32_t symbol)
{
    return (uint64_t)generation_and_flags << 32 | pt_tag(0, symbol);
}

static inline unsigned pt_function_flags(uint64_t state)
{
    return state >> 32 & PT_FUNCTION_FLAGS;
}

static inline uint32_t pt_function_generation(uint64_t state)
{
    return (uint32_t)(state >> 32) & ~(uint32_t)PT_FUNCTION_FLAGS;
}

static inline uint32_t pt_function_symbol(uint64_t state)
{
    return pt_tag_symbol((uint32_t)state);
}

/* Whether its new calls are recorded: neither filtered out nor hidden by the throttle. */
bool pt_function_is_recorded(uint64_t state);

/* Records an entry or an exit as the flags say. Returns the state, changed if it is now muted. */
uint64_t pt_function_record(uint64_t state, enum pt_op op);
