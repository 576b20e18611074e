/* Code objects: their names, and a word of the agent's that lives and dies with each. */
#pragma once

#include "agent/cpython/api.h"
#include "agent/record/symbols.h"

struct pt_code_extra {
    ssize_t size;
    uint64_t words[];
};

extern ssize_t pt_code_extra_index;
extern bool pt_code_is_prepared; /* words can be read and set */

/* 0 until one is set. */
static inline uint64_t pt_code_word(const PyObject *code)
{
    const struct pt_code_extra *extra = __atomic_load_n(
        &PT_FIELD(struct pt_code_extra *, code, pt_py.layout.code_extra), __ATOMIC_ACQUIRE);
    if (PT_UNLIKELY(!extra || extra->size <= pt_code_extra_index))
        return 0;
    return extra->words[pt_code_extra_index];
}

/* May do nothing, when another thread is setting one or memory has run out. */
void pt_code_set_word(PyObject *code, uint64_t word);

/* Takes the word's place in the current interpreter, and checks the layout against a real code
 * object. False if that interpreter cannot be traced. */
bool pt_code_prepare(bool main_interpreter);

/* `globals` may be NULL. False if memory ran out. Either way the symbol is to be released. */
bool pt_code_describe(PyObject *code, PyObject *globals, struct pt_symbol *symbol);
void pt_code_release_symbol(const struct pt_symbol *symbol);

/* Whose a source file or a shared library is. */
enum pt_group pt_code_group_of(const char *file);
