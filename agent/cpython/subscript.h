/* Early 3.11 releases inline __getitem__ without asking the frame-evaluation hook.
 * They only do so for a function whose version fits 16 bits, so each candidate is
 * given a larger one. */
#pragma once

#include "agent/cpython/api.h"
#include "format/base/bytes.h"

static inline bool pt_subscript_is_inlined(void)
{
    return pt_py.quirks.inlines_subscripts_past_hook;
}

/* For the classes that are made by calling `type`, and so have no body to run. */
void pt_subscript_watch_types(void);

void pt_subscript_protect(PyObject *function);
void pt_subscript_protect_in(PyObject *class_namespace);

/* Undoes that for the frame's function. */
void pt_subscript_allow_inlining(void *frame);

/* For a late start, when call sites may have inlined them already. */
void pt_subscript_protect_all(void);

/* A function of two arguments can be made a __getitem__ at any time. */
static inline void pt_subscript_before_frame(void *frame)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *function = PT_FIELD(PyObject *, frame, layout->frame_function);
    PyObject *code = PT_FIELD(PyObject *, frame, layout->frame_code);
    if (PT_UNLIKELY((PT_FIELD(uint32_t, function, layout->function_version) <= UINT16_MAX) &
                    (PT_FIELD(int, code, layout->code_argument_count) == 2)))
        pt_subscript_protect(function);
}

/* A class body's __getitem__ is protected as the body ends. Waiting for its first call would be too
 * late, because a specialized call site would inline even that one. */
static inline void pt_subscript_after_frame(void *frame)
{
    PyObject *locals = PT_FIELD(PyObject *, frame, pt_py.layout.frame_locals);
    if (PT_UNLIKELY(locals))
        pt_subscript_protect_in(locals);
}
