/*
 * The least that a tracer can cost: a hook that sees every call and records nothing. Importing this
 * module installs it. It is a sys.monitoring callback from Python 3.12, and a frame hook (PEP 523)
 * on earlier versions or if FRAME_HOOK is defined.
 */
#include <Python.h>
#include <stddef.h>

#if PY_VERSION_HEX >= 0x030C0000 && !defined(FRAME_HOOK)

enum {
    TOOL_ID = 4
};

struct callback {
    PyObject base;
    vectorcallfunc vectorcall;
};

static PyObject *do_nothing(PyObject *self, PyObject *const *args, size_t count, PyObject *names)
{
    Py_RETURN_NONE;
}

static PyTypeObject callback_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "empty_hook.Callback",
    .tp_basicsize = sizeof(struct callback),
    .tp_vectorcall_offset = offsetof(struct callback, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
};

/* Runs once, and the process ends soon after a failure, so references are not released. */
static int install(void)
{
    static const char *const names[] = {"PY_START",  "PY_RESUME", "PY_THROW",
                                        "PY_RETURN", "PY_YIELD",  "PY_UNWIND"};
    PyObject *monitoring = PySys_GetObject("monitoring");
    PyObject *events = PyObject_GetAttrString(monitoring, "events");
    if (!events || PyType_Ready(&callback_type) < 0 ||
        !PyObject_CallMethod(monitoring, "use_tool_id", "is", TOOL_ID, "empty hook"))
        return -1;
    struct callback *callback = PyObject_New(struct callback, &callback_type);
    if (!callback)
        return -1;
    callback->vectorcall = do_nothing;

    long all = 0;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(names); i++) {
        PyObject *event = PyObject_GetAttrString(events, names[i]);
        if (!event ||
            !PyObject_CallMethod(monitoring, "register_callback", "iOO", TOOL_ID, event, callback))
            return -1;
        all |= PyLong_AsLong(event);
    }
    return PyObject_CallMethod(monitoring, "set_events", "il", TOOL_ID, all) ? 0 : -1;
}

#elif PY_VERSION_HEX >= 0x03090000

#if PY_VERSION_HEX >= 0x030B0000
typedef struct _PyInterpreterFrame frame_type;
#else
typedef PyFrameObject frame_type;
#endif

static PyObject *pass_through(PyThreadState *thread, frame_type *frame, int throwing)
{
    PyObject *result = _PyEval_EvalFrameDefault(thread, frame, throwing);
    /* A tracer has to see the exit, so it can't make a tail call. */
    __asm__ volatile("" ::: "memory");
    return result;
}

static int install(void)
{
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), pass_through);
    return 0;
}

#else
#error "Python 3.8 has no public way to set the frame hook"
#endif

PyMODINIT_FUNC PyInit_empty_hook(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "empty_hook", .m_size = -1};
    PyObject *module = install() < 0 ? NULL : PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
