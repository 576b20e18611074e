/* What the agent keeps of a function: | generation 18 | flags 14 | tag without its op 32 |.
 * With any flag set it never matches a cursor's generation, and so leaves the hot path. */
#pragma once

#include "agent/cpython/code.h"
#include "agent/record/recorder.h"

enum {
    PT_FUNCTION_WATCH = 0xff,    /* a watch's number, or 0 */
    PT_FUNCTION_DROPPED = 0x100, /* its calls are not recorded */
    PT_FUNCTION_COUNTED = 0x200, /* the throttle is looking at it */
    PT_FUNCTION_LINES = 0x400,
    PT_FUNCTION_LASTING = 0x800, /* it was muted, or chosen for lines by name: a fork keeps that */
    PT_FUNCTION_FRAMELESS =
        0x1000, /* an extension sends its events, perhaps with an exception set */
    PT_FUNCTION_FLAGS = (1 << PT_GENERATION_SHIFT) - 1,
};

static inline uint64_t pt_function_state(uint32_t generation_and_flags, uint32_t symbol)
{
    return (uint64_t)generation_and_flags << 32 | pt_tag(0, symbol);
}

static inline unsigned pt_function_flags(uint64_t word)
{
    return word >> 32 & PT_FUNCTION_FLAGS;
}

static inline uint32_t pt_function_generation(uint64_t word)
{
    return (uint32_t)(word >> 32) & ~(uint32_t)PT_FUNCTION_FLAGS;
}

static inline uint32_t pt_function_symbol(uint64_t word)
{
    return pt_tag_symbol((uint32_t)word);
}

/* Names the function in the trace and decides, once, what becomes of it. `earlier` is its word of
 * another generation, and `flags` those that it has anyway. 0 if recording has stopped. */
uint64_t pt_function_decide(const struct pt_symbol *symbol, uint32_t generation, unsigned flags,
                            uint64_t earlier);

/* The same for a code object, whose word it sets. */
uint64_t pt_function_learn_use(const struct pt_code_use *use, uint32_t generation);

/* For a function that was running already. `globals` may be NULL. */
static inline uint64_t pt_function_learn(PyObject *code, PyObject *globals, uint32_t generation)
{
    return pt_function_learn_use(&(struct pt_code_use){code, globals}, generation);
}

/* Whether its new calls are recorded: neither filtered out nor hidden by the throttle. */
bool pt_function_is_recorded(uint64_t word);

/* Records an entry or an exit as the flags say. Returns the word, changed if it is now muted. */
uint64_t pt_function_record(uint64_t word, enum pt_op op);
