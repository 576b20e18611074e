#include "agent/hooks/set_profile.h"

#include "agent/cpython/callable.h"
#include "agent/cpython/patch.h"
#include "agent/record/cursor.h"

static pt_unary_function *real_set_profile;
static pt_trace_function *our_function;
static PT_THREAD_LOCAL pt_trace_function *programs_function;

static pt_trace_function **profile_function(void)
{
    return &PT_FIELD(pt_trace_function *, pt_py.PyThreadState_GetUnchecked(),
                     pt_py.layout.thread_profile_function);
}

static int take_first_event(PyObject *object, PyObject *frame, int what, PyObject *argument)
{
    const struct pt_method_def *returning =
        what == PT_TRACE_C_RETURN ? pt_callable_definition(argument) : NULL;
    *profile_function() = programs_function;
    if (returning && !strcmp(returning->name, "setprofile"))
        return 0;
    return programs_function(object, frame, what, argument);
}

static PyObject *set_profile(PyObject *self, PyObject *function)
{
    pt_trace_function **place = profile_function();
    bool replaces_ours = *place == our_function;
    PyObject *result = real_set_profile(self, function);
    if (replaces_ours && *place && *place != our_function) {
        programs_function = *place;
        *place = take_first_event;
    }
    return result;
}

void pt_set_profile_hide_return(pt_trace_function *ours)
{
    our_function = ours;
    pt_patch_builtin(pt_py.PySys_GetObject("setprofile"), PT_METH_O, set_profile,
                     (void *)&real_set_profile);
}
