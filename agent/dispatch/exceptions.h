/* Records the type of the exception that unwinds a frame.
 *
 * The type holds for all the thread's later unwinds, so an event is needed only when it changes,
 * and once in each chunk. Every hook must therefore call this before it records an unwind of a
 * Python function or a span. */
#pragma once

#include "agent/cpython/object_fields.h"
#include "agent/record/cursor.h"

#define PT_EXCEPTION_NAME_WORDS 4

/* A class may be freed or renamed, so it is known by its name as well as by its address. */
struct pt_exception_type {
    const PyObject *type;
    uint32_t label;
    uint32_t name_words; /* 0 for a built-in type, whose name need not be compared */
    uint64_t name[PT_EXCEPTION_NAME_WORDS];
};

/* The type that the thread recorded last, and the generation and the chunk's sequence number then.
 */
extern PT_THREAD_LOCAL struct pt_noted_exception {
    struct pt_exception_type last;
    uint32_t generation, sequence;
} pt_noted_exception;

/* An aligned word never crosses a page, and the comparison stops at the word with the name's end.
 */
static inline bool pt_exception_type_is(const struct pt_exception_type *known, const PyObject *type)
{
    if (type != known->type)
        return false;
    if (!known->name_words || !type)
        return true;
    const uint8_t *name = (const uint8_t *)pt_type_name(type);
    if ((uintptr_t)name % sizeof(uint64_t))
        return false;
    for (size_t i = 0; i < known->name_words; i++)
        if (pt_get64(name + i * sizeof(uint64_t)) != known->name[i])
            return false;
    return true;
}

void pt_exception_record(const PyObject *type);

/* `type` is borrowed, and NULL if it is not known. No Python code runs, and an exception may be
 * pending. */
static inline void pt_exception_note(const PyObject *type)
{
    const struct pt_cursor *cursor = pt_cursor;
    if (PT_UNLIKELY(cursor->state >> 32 != pt_noted_exception.sequence ||
                    cursor->generation != pt_noted_exception.generation ||
                    !pt_exception_type_is(&pt_noted_exception.last, type)))
        pt_exception_record(type);
}

/* For a hook that sees a frame's exit with the exception still set. */
static inline void pt_exception_note_pending(void)
{
    pt_exception_note(pt_py.PyErr_Occurred());
}

/* For an argument of __exit__, which the program may have passed itself. */
void pt_exception_note_if_type(const PyObject *object);
