#include "agent/cpython/frame.h"

/* The frame keeps these alive. */
static PyObject *borrowed(PyObject *object)
{
    pt_py.Py_DecRef(object);
    return object;
}

/* From 3.12. Unlike PyEval_GetFrame it makes no object, which the program could notice. */
static void *current_frame(void)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyThreadState *thread = pt_py.PyThreadState_GetUnchecked();
    return layout->thread_current_frame ? PT_FIELD(void *, thread, layout->thread_current_frame)
                                        : *PT_FIELD(void **, thread, layout->thread_c_frame);
}

PyObject *pt_frame_globals(void *frame, PyObject *code)
{
    if (!frame)
        frame = current_frame();
    if (!frame || pt_frame_code(frame) != code)
        return NULL;
    return PT_FIELD(PyObject *, frame, pt_py.layout.frame_globals);
}

bool pt_frame_is_resuming(void *frame)
{
    const struct pt_layout *layout = &pt_py.layout;
    if (!(PT_FIELD(int, pt_frame_code(frame), layout->code_flags) & PT_CO_RESUMABLE))
        return false;
    if (layout->hook != PT_HOOK_EVAL_INLINING)
        return PT_FIELD(int, frame, layout->frame_last_instruction) >= 0;
    const uint8_t *instruction = PT_FIELD(uint8_t *, frame, layout->frame_last_instruction);
    if (instruction[0] == PT_OPCODE_RESUME || instruction[0] == PT_OPCODE_RESUME_QUICK)
        return instruction[1];
    return instruction[0] != PT_OPCODE_RETURN_GENERATOR;
}

bool pt_frame_is_subscript(void *frame)
{
    const struct pt_layout *layout = &pt_py.layout;
    void *caller = layout->hook == PT_HOOK_EVAL_INLINING
                       ? PT_FIELD(void *, frame, layout->frame_previous)
                       : NULL;
    uint8_t opcode = caller ? *PT_FIELD(uint8_t *, caller, layout->frame_last_instruction) : 0;
    return opcode == PT_OPCODE_BINARY_SUBSCR || (opcode >= PT_OPCODE_BINARY_SUBSCR_ADAPTIVE &&
                                                 opcode <= PT_OPCODE_BINARY_SUBSCR_TUPLE_INT);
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
