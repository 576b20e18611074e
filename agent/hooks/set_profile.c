#include "agent/hooks/set_profile.h"

#include "agent/cpython/patch.h"
#include "agent/record/cursor.h"

#include <search.h>

static pt_unary_function *real_set_profile;
static pt_trace_function *our_functions[2];
static size_t our_function_count;

/* The interpreter's own function that calls a Python one. It is the same on every thread. */
static pt_trace_function *trampoline;

/* A search tree of the frames that are in a C call of which the program's function was told. */
static PT_THREAD_LOCAL void *calling_frames;

static int compare_addresses(const void *left, const void *right)
{
    return PT_COMPARE((uintptr_t)left, (uintptr_t)right);
}

static int filter_event(PyObject *object, PyObject *frame, int what, PyObject *argument)
{
    if (what == PT_TRACE_C_CALL)
        tsearch(frame, &calling_frames, compare_addresses);
    else if (what > PT_TRACE_C_CALL && !tdelete(frame, &calling_frames, compare_addresses))
        return 0;
    return trampoline(object, frame, what, argument);
}

static bool is_ours(pt_trace_function *function)
{
    for (size_t i = 0; i < our_function_count; i++)
        if (our_functions[i] == function)
            return true;
    return false;
}

static void keep_frame(void *frame)
{
    (void)frame;
}

static PyObject *set_profile(PyObject *self, PyObject *function)
{
    pt_trace_function **place = &PT_FIELD(pt_trace_function *, pt_py.PyThreadState_GetUnchecked(),
                                          pt_py.layout.thread_profile_function);
    bool was_filtered = *place == filter_event, replaces_ours = is_ours(*place);
    PyObject *result = real_set_profile(self, function);
    if (!was_filtered || !*place) {
        tdestroy(calling_frames, keep_frame);
        calling_frames = NULL;
    }
    if (result && *place && (was_filtered || replaces_ours)) {
        trampoline = *place;
        *place = filter_event;
    }
    return result;
}

void pt_set_profile_hide_returns(pt_trace_function *ours)
{
    if (is_ours(ours) || our_function_count == PT_COUNT_OF(our_functions))
        return;
    our_functions[our_function_count++] = ours;
    pt_patch_builtin(pt_py.PySys_GetObject("setprofile"), PT_METH_O, set_profile,
                     (void *)&real_set_profile);
}
