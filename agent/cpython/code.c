#include "agent/cpython/code.h"

#include "agent/cpython/contents.h"
#include "agent/cpython/groups.h"

#define PROBE_LINE 0x5eed
#define PROBE_STATE 0x70726f6265

ssize_t pt_code_extra_index;
bool pt_code_is_prepared;

void pt_code_set_state(PyObject *code, uint64_t state)
{
    /* Early free-threaded builds do not lock this. Waiting for the lock could deadlock with a
     * stop-the-world pause, and the state is only a cache. */
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    if (pt_py.layout.free_threaded && atomic_flag_test_and_set(&busy))
        return;
    ssize_t **slot_count = &PT_FIELD(ssize_t *, code, pt_py.layout.code_extra);
    bool first_user = !*slot_count && !pt_py.layout.free_threaded;
    /* The interpreter makes a slot for every tool, and calls each slot's destructor when the code
     * dies. Later tools must not be called for code that they never touched. */
    if (pt_py.PyUnstable_Code_SetExtra(code, pt_code_extra_index, (void *)(uintptr_t)state) < 0)
        pt_py.PyErr_Clear();
    else if (first_user && *slot_count)
        **slot_count = pt_code_extra_index + 1;
    if (pt_py.layout.free_threaded)
        atomic_flag_clear(&busy);
}

static bool field_is(PyObject *code, unsigned offset, const char *attribute)
{
    PyObject *value = pt_py.PyObject_GetAttrString(code, attribute);
    bool same = value == PT_FIELD(PyObject *, code, offset);
    return pt_python_succeeded(value) && same;
}

static bool layout_holds(void)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *code = pt_py.PyCode_NewEmpty("<file>", "<name>", PROBE_LINE);
    bool holds = code && pt_type_of(code) == pt_py.PyCode_Type &&
                 PT_FIELD(int, code, layout->code_first_line) == PROBE_LINE &&
                 field_is(code, layout->code_file, "co_filename") &&
                 field_is(code, layout->code_name, "co_name") &&
                 field_is(code, pt_contents.code_constants, "co_consts") &&
                 field_is(code, pt_contents.code_global_names, "co_names") &&
                 !PT_FIELD(void *, code, layout->code_extra) &&
                 !pt_py.PyUnstable_Code_SetExtra(code, pt_code_extra_index, (void *)PROBE_STATE) &&
                 pt_code_state(code) == PROBE_STATE;
    pt_py.Py_DecRef(code);
    pt_py.PyErr_Clear();
    return holds;
}

bool pt_code_prepare(bool main_interpreter)
{
    ssize_t index = pt_py.PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    if (main_interpreter) {
        pt_code_extra_index = index;
        if (!pt_contents_select(pt_py.layout.minor, pt_py.layout.free_threaded))
            return false;
        pt_groups_prepare();
    }
    /* The hot path uses one index for all interpreters, so a subinterpreter must reserve that same
     * one. */
    while (index >= 0 && index < pt_code_extra_index)
        index = pt_py.PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    bool prepared = index >= 0 && index == pt_code_extra_index && layout_holds();
    if (main_interpreter)
        pt_code_is_prepared = prepared;
    return prepared;
}
