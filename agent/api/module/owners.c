#include "agent/api/module/owners.h"

#include "agent/api/module/python.h"
#include "agent/cpython/frame.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/coroutines.h"
#include "agent/record/spans.h"
#include "format/base/array.h"
#include "format/base/hash_table.h"

#include <stdlib.h>

/* The spans that are open in one resumable frame, outermost first. */
struct owned {
    const void *frame;
    uint32_t generation;
    size_t count, capacity;
    struct pt_open_span *spans;
};

/* One table serves the whole process, since a generator may go on in another thread. No Python code
 * runs under the lock, so a fork from Python never finds it taken. */
static struct pt_hash_table owners;
#define OWNERS PT_HASH_LAYOUT(struct owned, frame)
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* These two need the lock. */
static struct owned *find(const void *frame)
{
    return pt_hash_table_find(&owners, OWNERS, (void *)&frame);
}

static void forget(struct owned *owned)
{
    free(owned->spans);
    pt_hash_table_remove(&owners, OWNERS, owned);
}

void pt_owner_adopt(const struct pt_span_thread *thread, struct pt_open_span span)
{
    if (!span.owner)
        return;
    pthread_mutex_lock(&lock);
    struct owned *owned = pt_hash_table_add(&owners, OWNERS, (void *)&span.owner, NULL);
    if (owned && owned->generation != thread->generation) {
        owned->generation = thread->generation;
        owned->count = 0;
    }
    if (owned && PT_ARRAY_RESERVE(owned->spans, owned->capacity, owned->count + 1))
        owned->spans[owned->count++] = span;
    else
        pt_record_lost();
    pthread_mutex_unlock(&lock);
}

void pt_owner_release(struct pt_open_span span)
{
    if (!span.owner)
        return;
    pthread_mutex_lock(&lock);
    struct owned *owned = find(span.owner);
    size_t after = owned ? owned->count : 0;
    while (after && owned->spans[after - 1].serial != span.serial)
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
    const void *frame = call->original_frame ?: call->frame;
    struct pt_span_thread *thread = frame ? pt_span_thread_enter() : NULL;
    if (!thread)
        return;
    pthread_mutex_lock(&lock);
    struct owned *owned = find(frame);
    /* A first entry means a new frame, at the address of an old one that never closed its span. */
    bool is_stale = owned && (call->op == PT_OP_CALL || owned->generation != thread->generation);
    if (is_stale || (owned && pt_tag_leaves(call->op) && !pt_call_is_suspension(call)))
        forget(owned);
    else if (owned && pt_tag_leaves(call->op))
        pt_spans_suspend(thread, owned->spans, owned->count);
    else
        for (size_t i = 0; owned && i < owned->count; i++)
            pt_span_open(thread, owned->spans[i], PT_OP_RESUME, 0);
    pthread_mutex_unlock(&lock);
    pt_span_thread_leave(thread);
}

static bool is_resumable(PyObject *frame)
{
    return PT_FIELD(int, pt_frame_object_code(frame), pt_py.layout.code_flags) & PT_CO_RESUMABLE;
}

/* The last two names are methods of contextlib.ExitStack. */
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
    if (frame && is_resumable(frame) && pt_calls_listen(pt_frame_object_code(frame), on_call))
        owner.frame = pt_frame_of_object(frame);
    pt_py.PyErr_Clear();
    return owner;
}
