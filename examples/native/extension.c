/* An extension module that marks its own work, partly without the GIL.
 *
 *     cc -shared -fPIC $(python3-config --includes) $(pkg-config --cflags pytrace) \
 *         extension.c -o primes.so
 *     pytrace run -- python3 -c "import primes; primes.count(5_000_000)" */
#include <Python.h>

#include <pytrace.h>

static void strike_out_multiples(char *composite, Py_ssize_t limit)
{
    pytrace_span span = pytrace_begin("sieve");
    for (Py_ssize_t n = 2; n <= limit / n; n++)
        for (Py_ssize_t multiple = n * n; !composite[n] && multiple < limit; multiple += n)
            composite[multiple] = 1;
    pytrace_end(span);
}

static PyObject *count(PyObject *module, PyObject *argument)
{
    Py_ssize_t limit = PyLong_AsSsize_t(argument), found = 0;
    if (limit < 0)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "the limit is negative");
    char *composite = PyMem_RawCalloc((size_t)limit, 1);
    if (!composite)
        return PyErr_NoMemory();

    pytrace_span span = PYTRACE_BEGIN("count primes", pytrace_int("limit", limit));
    pytrace_counter(pytrace_int("sieve size", limit), "bytes");
    PyThreadState *thread = PyEval_SaveThread();
    strike_out_multiples(composite, limit);
    for (Py_ssize_t n = 2; n < limit; n++)
        found += !composite[n];
    PYTRACE_INSTANT("counted", pytrace_int("primes", found));
    PyEval_RestoreThread(thread);
    PyMem_RawFree(composite);
    pytrace_counter(pytrace_int("sieve size", 0), "bytes");
    pytrace_end(span);
    return PyLong_FromSsize_t(found);
}

static PyMethodDef methods[] = {{"count", count, METH_O, "The number of primes below a limit."},
                                {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "primes", .m_methods = methods};

PyMODINIT_FUNC PyInit_primes(void)
{
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
