/* The library is also the extension module pytrace._libpytrace, for every version of Python. */
#include "agent/api/module/functions.h"
#include "agent/session/preload.h"
#include "agent/session/python_control.h"

#include <pthread.h>
#include <stddef.h>
#include <string.h>

/* The Python package uses the agent only if this number equals the one in its _agent.py. */
#define MODULE_INTERFACE 1

#define FAST_WITH_KEYWORDS (PT_METH_FASTCALL | PT_METH_KEYWORDS)
#define PER_INTERPRETER_GIL_SUPPORTED ((void *)2)
#define GIL_NOT_USED ((void *)1)

/* The end of a PyModuleDef, whose start differs between builds. */
struct definition_end {
    const char *name, *doc;
    ssize_t state_size;
    const struct pt_method_def *functions;
    const struct pt_slot *slots;
    void *traverse, *clear, *free;
};

static const struct pt_method_def functions[] = {
    {"span", PT_METHOD(pt_module_span), FAST_WITH_KEYWORDS,
     "span(name, /, **args)\n--\n\n"
     "A named region of the trace: a context manager, and a decorator."},
    {"instant", PT_METHOD(pt_module_instant), FAST_WITH_KEYWORDS,
     "instant(name, /, **args)\n--\n\nMarks this moment on the calling thread."},
    {"counter", PT_METHOD(pt_module_counter), FAST_WITH_KEYWORDS,
     "counter(name, value, unit=None)\n--\n\nRecords a sample of one of the process's counters."},
    {"recording", PT_METHOD(pt_module_recording), FAST_WITH_KEYWORDS,
     "recording()\n--\n\nWhether events are being recorded."},
    {"state", PT_METHOD(pt_module_state), FAST_WITH_KEYWORDS},
    {"configure", PT_METHOD(pt_module_configure), FAST_WITH_KEYWORDS},
    {"start", PT_METHOD(pt_module_start), FAST_WITH_KEYWORDS},
    {"stop", PT_METHOD(pt_module_stop), FAST_WITH_KEYWORDS},
    {"set_paused", PT_METHOD(pt_module_set_paused), FAST_WITH_KEYWORDS},
    {"moment", PT_METHOD(pt_module_moment), FAST_WITH_KEYWORDS},
    {"time_lines", PT_METHOD(pt_module_time_lines), FAST_WITH_KEYWORDS},
    {0},
};

static int execute(PyObject *module)
{
    /* The state's reference is never dropped: span() may outlive the module's dictionary. */
    struct pt_module_state *state = pt_module_py.PyModule_GetState(module);
    state->span_type = pt_module_make_span_type();
    PyObject *interface = state->span_type ? pt_py.PyLong_FromLong(MODULE_INTERFACE) : NULL;
    bool failed = !interface || pt_py.PyObject_SetAttrString(module, "INTERFACE", interface) ||
                  pt_py.PyObject_SetAttrString(module, "Span", state->span_type);
    pt_py.Py_DecRef(interface);
    return -failed;
}

static _Alignas(max_align_t) char definition[256];

static void define(void)
{
    /* Py_mod_multiple_interpreters and Py_mod_gil have the two numbers after Py_mod_exec. */
    static struct pt_slot slots[4];
    const struct pt_layout *layout = &pt_py.layout;
    slots[0] = (struct pt_slot){layout->exec_slot, (void *)execute};
    if (pt_py.quirks.has_interpreters_module_slot)
        slots[1] = (struct pt_slot){layout->exec_slot + 1, PER_INTERPRETER_GIL_SUPPORTED};
    if (pt_py.quirks.has_gil_module_slot)
        slots[2] = (struct pt_slot){layout->exec_slot + 2, GIL_NOT_USED};

    /* The definition needs the header of a static object, so it copies that of None. */
    memcpy(definition, pt_py._Py_NoneStruct, layout->object_type);
    const struct definition_end end = {"pytrace._libpytrace", NULL, sizeof(struct pt_module_state),
                                       functions, slots};
    memcpy(definition + layout->module_def_slots - offsetof(struct definition_end, slots), &end,
           sizeof end);
}

/* NULL, with no exception, in an interpreter that the agent does not know. */
__attribute__((visibility("default"))) PyObject *PyInit__libpytrace(void);

PyObject *PyInit__libpytrace(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!pt_preload_knows_python() || !pt_module_load_api())
        return NULL;
    pthread_once(&once, define);
    return pt_module_py.PyModuleDef_Init(definition);
}
