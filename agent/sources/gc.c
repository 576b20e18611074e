/* Garbage collections, from an entry in gc.callbacks. */
#include "agent/cpython/callable.h"
#include "agent/record/slices.h"
#include "agent/sources/source.h"

static struct pt_fixed_symbol generations[] = {
    PT_FIXED_SYMBOL(PT_KIND_GC, PT_GROUP_STDLIB, "gc generation 0"),
    PT_FIXED_SYMBOL(PT_KIND_GC, PT_GROUP_STDLIB, "gc generation 1"),
    PT_FIXED_SYMBOL(PT_KIND_GC, PT_GROUP_STDLIB, "gc generation 2"),
};

/* These are keys of the dictionary that a callback is given. */
static struct pt_fixed_symbol details[] = {
    PT_FIXED_SYMBOL(PT_KIND_LABEL, PT_GROUP_STDLIB, "generation"),
    PT_FIXED_SYMBOL(PT_KIND_LABEL, PT_GROUP_STDLIB, "collected"),
    PT_FIXED_SYMBOL(PT_KIND_LABEL, PT_GROUP_STDLIB, "uncollectable"),
};

/* Our entry in the main interpreter's gc.callbacks. That list holds the only reference to it. */
static PyObject *main_callback;
/* The capsule that dies with main_callback. Without a GIL, an earlier recording's callback is freed
 * only when the thread that made it runs again, which may be during this recording. */
static PyObject *_Atomic main_witness;

static long long number_in(PyObject *info, const char *key)
{
    PyObject *value = pt_py.PyDict_GetItemString(info, key);
    long long number = value ? pt_py.PyLong_AsLongLong(value) : -1;
    if (number == -1)
        pt_py.PyErr_Clear();
    return number;
}

static PyObject *on_collection(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)self;
    /* The program can reach this function, and call it with anything. */
    if (count != 2 || pt_type_of(arguments[0]) != pt_py.PyUnicode_Type ||
        pt_type_of(arguments[1]) != pt_py.PyDict_Type)
        return pt_python_none();
    long long generation = number_in(arguments[1], "generation");
    if (generation < 0 || generation >= (long long)PT_COUNT_OF(generations))
        return pt_python_none();

    bool starts = pt_py.PyUnicode_GetLength(arguments[0]) == sizeof "start" - 1;
    for (size_t i = 0; !starts && i < PT_COUNT_OF(details); i++)
        pt_slice_argument(&details[i], number_in(arguments[1], details[i].symbol.name.bytes));
    pt_slice_record(pt_slice_id(&generations[generation]), starts ? PT_OP_CALL : PT_OP_EXIT);
    return pt_python_none();
}

/* A private copy of the module, which shares the interpreter's list. An import would cost more,
 * and would show in sys.modules. */
static PyObject *new_gc_module(void)
{
    PyObject *(*new_module)(const char *) = pt_python_symbol("PyModule_New");
    int (*execute)(PyObject *, PyObject *) = pt_python_symbol("PyModule_ExecDef");
    const struct pt_inittab *entry = *pt_py.PyImport_Inittab;
    while (entry->name && strcmp(entry->name, "gc") != 0)
        entry++;
    PyObject *made = entry->name && new_module && execute ? entry->init() : NULL;
    if (!made || pt_type_of(made) != pt_py.PyModuleDef_Type)
        return made;
    PyObject *module = new_module("gc");
    if (module && execute(module, made) < 0)
        pt_py.PyErr_Clear();
    return module;
}

/* A new reference, or NULL. */
static PyObject *find_callbacks(void)
{
    PyObject *module = new_gc_module();
    PyObject *callbacks = pt_python_attribute(module, "callbacks");
    /* Its functions refer back to it, and the program would count that garbage. */
    if (module)
        pt_py.PyDict_Clear(pt_py.PyModule_GetDict(module));
    pt_py.Py_DecRef(module);
    return callbacks;
}

static void note_removal(void)
{
    pt_record_note(PT_NOTE_LOSS, "collections are missing: the program removed pytrace's entry "
                                 "from gc.callbacks");
}

static void on_callback_freed(PyObject *capsule)
{
    if (!atomic_compare_exchange_strong(&main_witness, &capsule, NULL))
        return;
    int (*is_initialized)(void) = pt_python_symbol("Py_IsInitialized");
    if (main_callback && is_initialized && is_initialized())
        note_removal();
    main_callback = NULL;
}

static PyObject *new_callback(bool main_interpreter)
{
    static const struct pt_method_def method = {"pytrace", on_collection, PT_METH_FASTCALL};
    PyObject *witness =
        main_interpreter ? pt_py.PyCapsule_New(&main_callback, NULL, on_callback_freed) : NULL;
    if (witness)
        main_witness = witness;
    PyObject *callback = pt_callable_new_callback(&method, witness);
    pt_py.Py_DecRef(witness);
    return callback;
}

static void start(const struct pt_source_start *setup)
{
    bool main_interpreter = setup->is_main_interpreter;
    if (!main_interpreter && pt_py.quirks.interpreters_share_collector)
        return;
    PyObject *callbacks = find_callbacks();
    PyObject *callback = callbacks ? new_callback(main_interpreter) : NULL;
    if (!callback || pt_py.PyList_Append(callbacks, callback) < 0)
        pt_record_note(PT_NOTE_INFO, "collections are not recorded: cannot add to gc.callbacks");
    else if (main_interpreter)
        main_callback = callback;
    pt_py.PyErr_Clear();
    pt_py.Py_DecRef(callback);
    pt_py.Py_DecRef(callbacks);
}

static void stop(void)
{
    PyObject *callbacks = main_callback ? find_callbacks() : NULL;
    PyObject *callback = main_callback;
    main_callback = NULL;
    main_witness = NULL;
    /* A callback that the program removed may not have been freed yet. */
    if (callbacks && callback &&
        !pt_python_succeeded(pt_py.PyObject_CallMethod(callbacks, "remove", "O", callback)))
        note_removal();
    pt_py.Py_DecRef(callbacks);
}

const struct pt_source pt_source_gc = {.start = start, .stop = stop};
