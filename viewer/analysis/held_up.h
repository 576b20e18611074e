/* Finds the function that a wait held up.
 *
 * That is the innermost function of the application on the stack. If there is none, it is the
 * innermost one outside the modules that only wait for their callers, such as `threading`, `socket`
 * and database drivers. Failing that too, it is the innermost frame's. */
#pragma once

#include "viewer/replay/stack_cache.h"

/* It remembers the last stack, so that a deep one is not searched again for every wait. Set
 * `functions`, and zero the rest. */
struct pt_held_up_finder {
    const struct pt_function *functions;
    struct pt_stack_cache stack;
};

/* Returns an index into the functions, which for the root is PT_NO_FUNCTION. */
uint32_t pt_held_up_find(struct pt_held_up_finder *finder, const struct pt_frame *frame);

/* Call it between threads too. The finder can be used again. */
void pt_held_up_forget(struct pt_held_up_finder *finder);
