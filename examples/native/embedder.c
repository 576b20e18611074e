/* A program that embeds Python. Its spans nest with the Python calls between them:
 *
 *     step > update > move > integrate
 *
 *     cc embedder.c -o embedder $(pkg-config --cflags --libs pytrace python3-embed)
 *     pytrace run -- ./embedder */
#include <Python.h>

#include <pytrace.h>

#define STEPS 3

static const char script[] = "def move(height):\n"
                             "    return integrate(height)\n"
                             "def update(heights):\n"
                             "    heights[:] = map(move, heights)\n"
                             "heights = [10.0, 20.0]\n";

static PyObject *integrate(PyObject *self, PyObject *argument)
{
    double height = PyFloat_AsDouble(argument);
    if (PyErr_Occurred())
        return NULL;
    pytrace_span span = PYTRACE_BEGIN("integrate", pytrace_double("height", height));
    for (int i = 0; i < 10000; i++)
        height *= 0.99999;
    pytrace_end(span);
    return PyFloat_FromDouble(height);
}

static int simulate(void)
{
    static PyMethodDef functions[] = {{"integrate", integrate, METH_O}, {0}};
    PyObject *module = PyImport_AddModule("__main__");
    if (!module || PyModule_AddFunctions(module, functions) || PyRun_SimpleString(script))
        return -1;
    PyObject *heights = PyDict_GetItemString(PyModule_GetDict(module), "heights");
    for (int step = 0; step < STEPS; step++) {
        pytrace_span span = PYTRACE_BEGIN("step", pytrace_int("number", step));
        PyObject *result = PyObject_CallMethod(module, "update", "(O)", heights);
        pytrace_end(span);
        if (!result)
            return -1;
        Py_DECREF(result);
    }
    return PyRun_SimpleString("print(*(round(height, 2) for height in heights))");
}

int main(void)
{
    Py_Initialize();
    int failed = simulate();
    if (PyErr_Occurred())
        PyErr_Print();
    return Py_FinalizeEx() || failed;
}
