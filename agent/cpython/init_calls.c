#include "agent/cpython/init_calls.h"

#include "agent/cpython/classes.h"
#include "agent/cpython/contents.h"

typedef PyObject *allocator(PyObject *type, ssize_t count);

static allocator *generic_allocate;
static bool is_exposing;

static PyObject *allocate(PyObject *type, ssize_t count)
{
    return generic_allocate(type, count);
}

void pt_init_calls_expose_class(PyObject *type)
{
    allocator **place = &PT_MEMBER(allocator *, type, PT_TYPE_ALLOC);
    if (is_exposing && PT_MEMBER(unsigned long, type, PT_TYPE_FLAGS) & PT_TYPE_FLAG_INLINE_VALUES &&
        *place == generic_allocate)
        *place = allocate;
}

static void release_class(PyObject *type)
{
    allocator **place = &PT_MEMBER(allocator *, type, PT_TYPE_ALLOC);
    if (*place == allocate)
        *place = generic_allocate;
}

void pt_init_calls_expose(void)
{
    if (!pt_py.quirks.inlines_init_past_hook)
        return;
    /* In an executable that is not position-independent, dlsym could give another address. */
    PyObject *object = PT_MEMBER(PyObject *, pt_py.PyType_Type, PT_TYPE_BASE);
    generic_allocate = PT_MEMBER(allocator *, object, PT_TYPE_ALLOC);
    is_exposing = true;
    pt_classes_visit_all(pt_init_calls_expose_class);
    pt_classes_watch_new(pt_init_calls_expose_class);
}

void pt_init_calls_release(void)
{
    if (!is_exposing)
        return;
    is_exposing = false;
    pt_classes_watch_new(NULL);
    pt_classes_visit_all(release_class);
}
