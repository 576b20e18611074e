#include "agent/cpython/frame.h"

/* Turns a new reference into a borrowed one. The running frame keeps the object alive. */
static PyObject *borrowed(PyObject *object)
{
    pt_py.Py_DecRef(object);
    return object;
}

void *pt_frame_innermost(const PyThreadState *thread)
{
    const struct pt_layout *layout = &pt_py.layout;
    if (layout->thread_current_frame)
        return PT_FIELD(void *, thread, layout->thread_current_frame);
    /* In 3.11 the current frame is the C frame's second field, and in 3.12 its first. */
    return PT_FIELD(void **, thread, layout->thread_c_frame)[layout->hook == PT_HOOK_EVAL_INLINING];
}

void *pt_frame_current(void)
{
    return pt_frame_innermost(pt_py.PyThreadState_GetUnchecked());
}

void *pt_frame_running(PyObject *code)
{
    void *frame = pt_frame_innermost(pt_py.PyThreadState_GetUnchecked());
    return frame && pt_frame_code(frame) == code ? frame : NULL;
}

static uintptr_t *arguments_of(struct pt_frame_copy *copy)
{
    return &PT_FIELD(uintptr_t, copy->bytes, pt_py.layout.frame_variables);
}

void pt_frame_copy_take(struct pt_frame_copy *copy, const void *frame)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *code = pt_frame_code(frame);
    *copy = (struct pt_frame_copy){0};
    memcpy(copy->bytes, frame, layout->frame_variables);
    pt_py.Py_IncRef(pt_frame_globals(frame));
    /* A generator can run for long after dropping an argument, which must then be freed. */
    int count = PT_FIELD(int, code, layout->code_flags) & PT_CO_RESUMABLE
                    ? 0
                    : PT_FIELD(int, code, layout->code_argument_count);
    for (int i = 0; i < count && i < PT_FRAME_COPY_ARGUMENTS; i++)
        arguments_of(copy)[i] = (uintptr_t)pt_frame_argument(frame, (unsigned)i);
}

void pt_frame_copy_release(struct pt_frame_copy *copy)
{
    for (int i = 0; i < PT_FRAME_COPY_ARGUMENTS; i++)
        pt_py.Py_DecRef(pt_frame_untag(arguments_of(copy)[i]));
    pt_py.Py_DecRef(pt_frame_globals(copy->bytes));
}

PyObject *pt_frame_globals(const void *frame)
{
    return frame ? PT_FIELD(PyObject *, frame, pt_py.layout.frame_globals) : NULL;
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
    void *caller = layout->hook == PT_HOOK_EVAL_INLINING ? pt_frame_caller(frame) : NULL;
    uint8_t opcode = caller ? *PT_FIELD(uint8_t *, caller, layout->frame_last_instruction) : 0;
    return opcode == PT_OPCODE_BINARY_SUBSCR || (opcode >= PT_OPCODE_BINARY_SUBSCR_ADAPTIVE &&
                                                 opcode <= PT_OPCODE_BINARY_SUBSCR_TUPLE_INT);
}

PyObject *pt_frame_argument(const void *frame, unsigned index)
{
    if (!frame)
        return NULL;
    PyObject *value =
        pt_frame_untag((&PT_FIELD(uintptr_t, frame, pt_py.layout.frame_variables))[index]);
    /* From 3.11, an argument that an inner function captures is put into a cell in its place. */
    if (value && pt_type_of(value) == pt_py.PyCell_Type)
        value = PT_MEMBER(PyObject *, value, PT_CELL_CONTENT);
    pt_py.Py_IncRef(value);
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

int pt_frame_line(void *frame)
{
    const struct pt_layout *layout = &pt_py.layout;
    if (!frame)
        return -1;
    if (pt_py.PyUnstable_InterpreterFrame_GetLine)
        return pt_py.PyUnstable_InterpreterFrame_GetLine(frame);
    PyObject *code = pt_frame_code(frame);
    if (layout->hook != PT_HOOK_EVAL_INLINING) {
        int at = PT_FIELD(int, frame, layout->frame_last_instruction);
        return pt_py.PyCode_Addr2Line(code, layout->minor == 10 ? at * PT_CODE_UNIT_SIZE : at);
    }
    const char *at = PT_FIELD(char *, frame, layout->frame_last_instruction);
    return pt_py.PyCode_Addr2Line(code, (int)(at - ((char *)code + layout->code_instructions)));
}
