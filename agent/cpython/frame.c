#include "agent/cpython/frame.h"

/* The frame keeps these alive. */
static PyObject *borrowed(PyObject *object)
{
    pt_py.Py_DecRef(object);
    return object;
}

PyObject *pt_frame_globals(void *frame, PyObject *code)
{
    if (frame)
        return PT_FIELD(PyObject *, frame, pt_py.layout.frame_globals);
    PyObject *current = pt_py.PyEval_GetFrame();
    if (!current || borrowed(pt_py.PyFrame_GetCode(current)) != code)
        return NULL;
    return borrowed(pt_py.PyFrame_GetGlobals(current));
}

PyObject *pt_frame_argument(void *frame, unsigned index, const char *name)
{
    PyObject *value = NULL;
    if (frame) {
        value = (&PT_FIELD(PyObject *, frame, pt_py.layout.frame_variables))[index];
        pt_py.Py_IncRef(value);
    } else if ((frame = pt_py.PyEval_GetFrame()) &&
               !(value = pt_py.PyFrame_GetVarString(frame, name))) {
        pt_py.PyErr_Clear();
    }
    return value;
}

void pt_frames_walk(bool (*visit)(void *context, PyObject *code, PyObject *globals), void *context)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *frame = pt_py.PyEval_GetFrame();
    if (layout->frame_back) {
        while (frame && visit(context, PT_FIELD(PyObject *, frame, layout->frame_code),
                              PT_FIELD(PyObject *, frame, layout->frame_globals)))
            frame = PT_FIELD(PyObject *, frame, layout->frame_back);
        return;
    }
    while (frame && visit(context, borrowed(pt_py.PyFrame_GetCode(frame)),
                          borrowed(pt_py.PyFrame_GetGlobals(frame))))
        frame = borrowed(pt_py.PyFrame_GetBack(frame));
    pt_py.PyErr_Clear();
}
