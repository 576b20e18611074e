#include "agent/sources/tasks/c_tasks.h"

#include "agent/cpython/own_work.h"
#include "agent/cpython/patch.h"
#include "agent/sources/tasks/steps.h"

#define WAKEUP "task_wakeup"

static pt_init_function *real_init;
static pt_call_function *real_step, *real_wrapped_wakeup;
static pt_unary_function *real_wakeup;

static PyObject *wake_up(PyObject *task, PyObject *future);

/* From 3.10 the wake-up is a built-in function, which can be found only among the callbacks of a
 * future that a task is waiting for. */
static void find_wakeup(PyObject *task)
{
    PyObject *callbacks = pt_python_attribute_path(task, "_fut_waiter._callbacks");
    bool is_list = callbacks && pt_type_of(callbacks) == pt_py.PyList_Type;
    for (ssize_t i = 0; is_list && i < pt_py.PyList_Size(callbacks); i++) {
        PyObject *pair = pt_py.PyList_GetItem(callbacks, i);
        PyObject *callback =
            pair && pt_type_of(pair) == pt_py.PyTuple_Type ? pt_py.PyTuple_GetItem(pair, 0) : NULL;
        if (callback && pt_type_of(callback) == pt_py.PyCFunction_Type &&
            !strcmp(PT_MEMBER(struct pt_method_def *, callback, PT_BUILTIN_DEFINITION)->name,
                    WAKEUP))
            pt_patch_builtin(callback, PT_METH_O, wake_up, (void *)&real_wakeup);
    }
    pt_py.Py_DecRef(callbacks);
}

/* False if there is nothing to record. */
static bool begin(PyObject *task)
{
    struct pt_own_work work;
    if (!pt_tasks_are_on || !task)
        return false;
    pt_own_work_begin(&work);
    pt_task_begin_step(task);
    pt_own_work_end(&work);
    return true;
}

static void end(PyObject *task)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    pt_task_end_step(task);
    if (!real_wakeup && !real_wrapped_wakeup)
        find_wakeup(task);
    pt_own_work_end(&work);
}

static PyObject *wake_up(PyObject *task, PyObject *future)
{
    bool begun = begin(task);
    PyObject *result = real_wakeup(task, future);
    if (begun)
        end(task);
    return result;
}

/* Both wrappers hold their task first, and keep it alive. */
static PyObject *call_wrapper(pt_call_function *real, PyObject *wrapper, PyObject *arguments,
                              PyObject *keywords)
{
    PyObject *task = PT_MEMBER(PyObject *, wrapper, PT_TASK_WRAPPER_TASK);
    bool begun = begin(task);
    PyObject *result = real(wrapper, arguments, keywords);
    if (begun)
        end(task);
    return result;
}

static PyObject *step(PyObject *wrapper, PyObject *arguments, PyObject *keywords)
{
    return call_wrapper(real_step, wrapper, arguments, keywords);
}

static PyObject *wake_up_wrapped(PyObject *wrapper, PyObject *arguments, PyObject *keywords)
{
    return call_wrapper(real_wrapped_wakeup, wrapper, arguments, keywords);
}

static int initialize(PyObject *task, PyObject *arguments, PyObject *keywords)
{
    if (!pt_tasks_are_on)
        return real_init(task, arguments, keywords);
    struct pt_own_work work;
    pt_own_work_begin(&work);
    pt_task_note_creation(task);
    bool is_eager =
        keywords && pt_py.PyDict_GetItemString(keywords, "eager_start") == pt_py._Py_TrueStruct;
    if (is_eager)
        pt_task_begin_step(task);
    pt_own_work_end(&work);
    int result = real_init(task, arguments, keywords);
    if (is_eager)
        end(task);
    return result;
}

static bool patch_wrappers(PyObject *task_type)
{
    PyObject *object = task_type;
    while (PT_MEMBER(PyObject *, object, PT_TYPE_BASE))
        object = PT_MEMBER(PyObject *, object, PT_TYPE_BASE);
    PyObject *types = pt_py.PyObject_CallMethod(object, "__subclasses__", NULL);
    bool patched = false;
    for (ssize_t i = 0; types && i < pt_py.PyList_Size(types); i++) {
        PyObject *type = pt_py.PyList_GetItem(types, i);
        if (pt_type_is_named(type, "TaskStepMethWrapper") ||
            pt_type_is_named(type, "_asyncio.TaskStepMethWrapper"))
            patched |= pt_patch_call(type, step, (void *)&real_step);
        else if (pt_type_is_named(type, "TaskWakeupMethWrapper"))
            pt_patch_call(type, wake_up_wrapped, (void *)&real_wrapped_wakeup);
    }
    pt_python_succeeded(types);
    return patched;
}

bool pt_c_tasks_patch(PyObject *module, bool may_be_waiting)
{
    PyObject *type = pt_python_attribute(module, "Task");
    bool patched = type && pt_type_of(type) == pt_py.PyType_Type && patch_wrappers(type) &&
                   pt_patch_init(type, initialize, (void *)&real_init);
    pt_py.Py_DecRef(type);
    /* After a late start every task may be waiting already, and find_wakeup would run only after
     * the first wake-up had been missed. */
    if (patched && may_be_waiting && !real_wakeup && !real_wrapped_wakeup)
        pt_patch_hidden_builtin((void *)real_init, WAKEUP, PT_METH_O, wake_up,
                                (void *)&real_wakeup);
    return patched;
}
