#include "agent/api/module/owners.h"

#include "agent/api/module/python.h"
#include "agent/cpython/frame.h"
#include "agent/dispatch/calls.h"
#include "agent/record/spans.h"
#include "agent/sources/sources.h"

#include <search.h>
#include <stdlib.h>

/* In 3.11 the frame hook is given what a frame object points to here, and not the object. */
#define FRAME_OBJECT_DATA 24

/* The spans that are open in one resumable frame, outermost first. */
struct owned {
    const void *frame;
    uint32_t generation;
    size_t count;
    struct pt_open_span spans[];
};

/* A search tree, for the whole process: a generator may go on in another thread. No Python code
 * runs under the lock, so a fork from Python never finds it taken. */
static void *owners;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int compare(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct owned *)left)->frame;
    uintptr_t b = (uintptr_t)((const struct owned *)right)->frame;
    return PT_COMPARE(a, b);
}

/* With the lock held. */
static struct owned *find(const void *frame)
{
    struct owned **node = tfind(&(struct owned){frame}, &owners, compare);
    return node ? *node : NULL;
}

static void forget(struct owned *owned)
{
    if (owned)
        tdelete(owned, &owners, compare);
    free(owned);
}

void pt_owner_adopt(const struct pt_span_thread *caller, struct pt_open_span span)
{
    if (!span.owner)
        return;
    pthread_mutex_lock(&lock);
    struct owned *old = find(span.owner);
    size_t count = old && old->generation == caller->generation ? old->count : 0;
    struct owned *grown = malloc(sizeof *grown + (count + 1) * sizeof span);
    if (grown) {
        *grown = (struct owned){span.owner, caller->generation, count + 1};
        if (count)
            memcpy(grown->spans, old->spans, count * sizeof span);
        grown->spans[count] = span;
        forget(old);
    }
    if (!grown || !tsearch(grown, &owners, compare)) {
        free(grown);
        pt_record_lost();
    }
    pthread_mutex_unlock(&lock);
}

void pt_owner_release(const void *frame, uintptr_t key)
{
    if (!frame)
        return;
    pthread_mutex_lock(&lock);
    struct owned *owned = find(frame);
    size_t after = owned ? owned->count : 0;
    while (after && owned->spans[after - 1].key != key)
        after--;
    if (after) {
        memmove(&owned->spans[after - 1], &owned->spans[after],
                (owned->count - after) * sizeof *owned->spans);
        if (!--owned->count)
            forget(owned);
    }
    pthread_mutex_unlock(&lock);
}

static void on_call(const struct pt_call *call)
{
    const void *frame = NULL;
    if (pt_tag_enters(call->op))
        frame = call->frame ? call->frame : pt_py.PyEval_GetFrame();
    struct pt_span_thread *caller = frame ? pt_span_thread_enter() : NULL;
    if (!caller)
        return;
    pthread_mutex_lock(&lock);
    struct owned *owned = find(frame);
    /* A new frame at the address of one that never left its span. */
    if (owned && (call->op == PT_OP_CALL || owned->generation != caller->generation))
        forget(owned);
    else
        for (size_t i = 0; owned && i < owned->count; i++)
            pt_span_open(caller, owned->spans[i], PT_OP_RESUME, 0);
    pthread_mutex_unlock(&lock);
    pt_span_thread_leave(caller);
}

/* It matches no function by name: pt_owner_find puts it on those that turn out to need it. */
static const struct pt_watch watches[] = {{"pytrace", "", PT_ANY_COUNT, on_call}, {0}};

const struct pt_source pt_source_spans = {.watches = watches};

static bool is_resumable(PyObject *frame)
{
    return PT_FIELD(int, pt_frame_object_code(frame), pt_py.layout.code_flags) & PT_CO_RESUMABLE;
}

/* The last two are ExitStack's. */
static bool enters_a_context(PyObject *frame)
{
    static const char *const names[] = {"__enter__", "__aenter__", "enter_context",
                                        "enter_async_context"};
    PyObject *name =
        frame ? PT_FIELD(PyObject *, pt_frame_object_code(frame), pt_py.layout.code_name) : NULL;
    for (size_t i = 0; name && i < PT_COUNT_OF(names); i++)
        if (pt_text_equals(name, names[i]))
            return true;
    return false;
}

/* A generator that such a method runs is a @contextmanager, whose yield is the body of a `with`. */
static bool is_helper(PyObject *frame)
{
    return enters_a_context(frame) ||
           (is_resumable(frame) && enters_a_context(pt_frame_object_caller(frame)));
}

struct pt_owner pt_owner_find(void)
{
    struct pt_owner owner = {0};
    PyObject *frame = pt_py.PyEval_GetFrame();
    for (; frame && is_helper(frame); frame = pt_frame_object_caller(frame))
        owner.helper_symbol = pt_calls_symbol(pt_frame_object_code(frame)) ?: owner.helper_symbol;
    if (frame && is_resumable(frame) &&
        pt_calls_add_watch(pt_frame_object_code(frame), pt_watch_number(watches)))
        owner.frame = pt_py.layout.hook == PT_HOOK_EVAL_INLINING
                          ? PT_FIELD(void *, frame, FRAME_OBJECT_DATA)
                          : frame;
    pt_py.PyErr_Clear();
    return owner;
}
