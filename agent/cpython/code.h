/* Code objects: 64 bits of the agent's own state that live and die with each. */
#pragma once

#include "agent/cpython/api.h"
#include "agent/record/symbol_table.h"

struct pt_code_extra {
    ssize_t size;
    uint64_t values[];
};

extern ssize_t pt_code_extra_index;
extern bool pt_code_is_prepared; /* states can be read and set */

/* 0 until one is set. */
static inline uint64_t pt_code_state(const PyObject *code)
{
    const struct pt_code_extra *extra = __atomic_load_n(
        &PT_FIELD(struct pt_code_extra *, code, pt_py.layout.code_extra), __ATOMIC_ACQUIRE);
    if (PT_UNLIKELY(!extra || extra->size <= pt_code_extra_index))
        return 0;
    return extra->values[pt_code_extra_index];
}

/* May do nothing, when another thread is setting one or memory has run out. */
void pt_code_set_state(PyObject *code, uint64_t state);

/* Reserves the state's place in the current interpreter, and checks the layout against a real code
 * object. False if that interpreter cannot be traced. */
bool pt_code_prepare(bool main_interpreter);

/* A code object, and what is known of the call in which it was met. */
struct pt_code_use {
    PyObject *code;
    PyObject *globals; /* may be NULL */
    bool is_starting;  /* the call is being entered, and was not running already */
    void *frame;       /* of a call that is starting, as in frame.h */
};
