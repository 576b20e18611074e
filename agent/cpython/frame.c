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

static int (*disable_collector)(void), (*enable_collector)(void);

bool pt_frame_objects_begin(void)
{
    if (pt_py.layout.hook != PT_HOOK_EVAL_INLINING)
        return false;
    if (!disable_collector && (enable_collector = pt_python_symbol("PyGC_Enable")))
        disable_collector = pt_python_symbol("PyGC_Disable");
    return disable_collector && disable_collector();
}

void pt_frame_objects_end(bool result_of_begin)
{
    if (result_of_begin)
        enable_collector();
}

PyObject *pt_frame_object_code(PyObject *frame)
{
    if (pt_py.layout.frame_back)
        return PT_FIELD(PyObject *, frame, pt_py.layout.frame_code);
    return borrowed(pt_py.PyFrame_GetCode(frame));
}

PyObject *pt_frame_object_caller(PyObject *frame)
{
    if (pt_py.layout.frame_back)
        return PT_FIELD(PyObject *, frame, pt_py.layout.frame_back);
    return borrowed(pt_py.PyFrame_GetBack(frame));
}

PyObject *pt_frame_object_globals(PyObject *frame)
{
    if (pt_py.layout.frame_back)
        return PT_FIELD(PyObject *, frame, pt_py.layout.frame_globals);
    return borrowed(pt_py.PyFrame_GetGlobals(frame));
}

int pt_frame_line(void *frame, PyObject *code)
{
    const struct pt_layout *layout = &pt_py.layout;
    if (!frame) {
        PyObject *current = pt_py.PyEval_GetFrame();
        return current ? pt_py.PyFrame_GetLineNumber(current) : -1;
    }
    if (layout->hook != PT_HOOK_EVAL_INLINING) {
        int at = PT_FIELD(int, frame, layout->frame_last_instruction);
        return pt_py.PyCode_Addr2Line(code, layout->minor == 10 ? at * PT_CODE_UNIT_SIZE : at);
    }
    const char *at = PT_FIELD(char *, frame, layout->frame_last_instruction);
    return pt_py.PyCode_Addr2Line(code, (int)(at - ((char *)code + layout->code_instructions)));
}
