#include "agent/cpython/startup.h"

#include "agent/cpython/api.h"
#include "format/base/bytes.h"

#include <errno.h>

#define STARTED_KEY "pytrace.started"
#define SLOTS_MAX 16

struct module_slot {
    int id;
    void *value;
};

static void (*start_callback)(bool main_interpreter);
static PyObject *(*original_init)(void);

/* The program may initialize the module again, by reloading it. */
static void start_once(void)
{
    int saved_errno = errno;
    void *interpreter = pt_interpreter_of(pt_py.PyThreadState_GetUnchecked());
    PyObject *state = pt_py.PyInterpreterState_GetDict(interpreter);
    if (state && !pt_py.PyDict_GetItemString(state, STARTED_KEY) &&
        !pt_py.PyDict_SetItemString(state, STARTED_KEY, pt_py._Py_NoneStruct))
        start_callback(interpreter == pt_py.PyInterpreterState_Main());
    pt_py.PyErr_Clear();
    errno = saved_errno;
}

static int exec_module(PyObject *module)
{
    (void)module;
    start_once();
    return 0;
}

/* From 3.13 an init function runs in the main interpreter whoever imports; a slot does not. */
static bool add_exec_slot(PyObject *definition)
{
    static struct module_slot slots[SLOTS_MAX];
    struct module_slot **own =
        &PT_FIELD(struct module_slot *, definition, pt_py.layout.module_def_slots);
    if (*own == slots)
        return true;
    size_t count = 0;
    for (; *own && (*own)[count].id; count++) {
        if (count == SLOTS_MAX - 2)
            return false;
        slots[count] = (*own)[count];
    }
    slots[count] = (struct module_slot){pt_py.layout.exec_slot, (void *)exec_module};
    *own = slots;
    return true;
}

static PyObject *init_module(void)
{
    PyObject *result = original_init();
    if (result && (pt_type_of(result) != pt_py.PyModuleDef_Type || !add_exec_slot(result)))
        start_once();
    return result;
}

bool pt_startup_intercept(void (*on_start)(bool main_interpreter))
{
    start_callback = on_start;
    for (struct pt_inittab *module = *pt_py.PyImport_Inittab; module->name; module++) {
        if (strcmp(module->name, pt_py.layout.first_module) != 0)
            continue;
        if (module->init != init_module) {
            original_init = module->init;
            module->init = init_module;
        }
        return true;
    }
    return false;
}
