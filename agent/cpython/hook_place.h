/* From 3.12: the interpreter's frame-evaluation hook, and what evaluating through it needs. */
#pragma once

#include "agent/cpython/api.h"
#include "format/base/bytes.h"

typedef PyObject *pt_evaluator(PyThreadState *thread, void *frame, int throwing);

/* Sets the current interpreter's hook, and returns the address at which it keeps it. NULL, with
 * nothing changed, if another tool has a hook or this build is not as expected. */
pt_evaluator **pt_hook_place_take(pt_evaluator *hook);

/* Gives the current interpreter its own evaluator back, if `hook` is the one that is set. */
void pt_hook_place_give_back(pt_evaluator *hook);

/* Whether the interpreter is set up to use Linux perf's trampoline, which is a frame hook too. */
bool pt_hook_place_is_wanted_by_perf(void);

/* These two are Py_INCREF and Py_DECREF for builds with a GIL, where the count's low half is at the
 * start of the object, and is negative if the object is immortal. */
static inline void pt_code_hold(PyObject *code)
{
    int32_t *count = (int32_t *)code;
    if (PT_LIKELY(*count >= 0))
        ++*count;
}

static inline void pt_code_drop(PyObject *code)
{
    int32_t *count = (int32_t *)code;
    if (PT_LIKELY(*count > 1))
        --*count;
    else
        pt_py.Py_DecRef(code);
}

/* For a generator's own frame that is about to be evaluated: whether it has run before. */
static inline bool pt_frame_has_started(const void *frame, const PyObject *code)
{
    const struct pt_layout *layout = &pt_py.layout;
    ptrdiff_t start =
        PT_FIELD(int, code, layout->code_first_traceable) * (ptrdiff_t)PT_CODE_UNIT_SIZE;
    return PT_FIELD(char *, frame, layout->frame_last_instruction) >=
           (const char *)code + layout->code_instructions + start;
}
