#include "agent/cpython/hook_place.h"

/* The field moves between patch releases. It is within this many bytes, and the structure is
 * several times larger. */
#define SEARCHED_BYTES 16384

static pt_evaluator *(*get_hook)(void *interpreter);
static void (*set_hook)(void *interpreter, pt_evaluator *hook);

static void *current_interpreter(void)
{
    return pt_interpreter_of(pt_py.PyThreadState_GetUnchecked());
}

pt_evaluator **pt_hook_place_take(pt_evaluator *hook)
{
    get_hook = pt_python_symbol("_PyInterpreterState_GetEvalFrameFunc");
    set_hook = pt_python_symbol("_PyInterpreterState_SetEvalFrameFunc");
    pt_evaluator **fields = current_interpreter();
    if (!get_hook || !set_hook || get_hook((void *)fields) != pt_py._PyEval_EvalFrameDefault)
        return NULL;
    set_hook((void *)fields, hook);
    for (size_t i = 0; i < SEARCHED_BYTES / sizeof *fields; i++)
        if (fields[i] == hook)
            return &fields[i];
    pt_hook_place_give_back(hook);
    return NULL;
}

void pt_hook_place_give_back(pt_evaluator *hook)
{
    if (get_hook(current_interpreter()) == hook)
        set_hook(current_interpreter(), pt_py._PyEval_EvalFrameDefault);
}

bool pt_hook_place_is_wanted_by_perf(void)
{
    const void *(*get_config)(void) = pt_python_symbol("_Py_GetConfig");
    return !get_config || PT_FIELD(int, get_config(), pt_py.layout.config_perf_profiling) > 0;
}
