/* Another tool's frame-evaluation hook (PEP 523). ctypes loads it. */
#include <patchlevel.h>
#if PY_MINOR_VERSION == 8
#define Py_BUILD_CORE_MODULE
#endif
#include <Python.h>
#include <frameobject.h>

#if PY_MINOR_VERSION == 8
#include <internal/pycore_pystate.h>
#define PARAMETERS PyFrameObject *frame, int throwing
#define ARGUMENTS frame, throwing
#define GET_HOOK() (PyThreadState_Get()->interp->eval_frame)
#define SET_HOOK(hook) (GET_HOOK() = (hook))
#else
#if PY_MINOR_VERSION >= 11
#define PARAMETERS PyThreadState *thread, struct _PyInterpreterFrame *frame, int throwing
#else
#define PARAMETERS PyThreadState *thread, PyFrameObject *frame, int throwing
#endif
#define ARGUMENTS thread, frame, throwing
#define GET_HOOK() _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get())
#define SET_HOOK(hook) _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), hook)
#endif

static _PyFrameEvalFunction earlier, next;
static int frames;

static PyObject *count_frame(PARAMETERS)
{
    frames++;
    return next(ARGUMENTS);
}

int hook_install(int chains)
{
    earlier = GET_HOOK();
    next = chains ? earlier : _PyEval_EvalFrameDefault;
    SET_HOOK(count_frame);
    return 0;
}

int hook_remove(void)
{
    SET_HOOK(earlier);
    return 0;
}

int hook_frames(void)
{
    return frames;
}
