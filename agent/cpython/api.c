#include "agent/cpython/api.h"

#include "agent/os/message.h"
#include "format/base/bytes.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct pt_python pt_py;

static void *python_library;

static const struct {
    const char *name, *older_name;
    unsigned since;
    size_t offset;
} symbols[] = {
#define FUNCTION_ROW(since, name, older, result, parameters)                                       \
    {#name, older, since, offsetof(struct pt_python, name)},
#define DATA_ROW(name, type) {#name, NULL, 0, offsetof(struct pt_python, name)},
    PT_PYTHON_API(FUNCTION_ROW, DATA_ROW)};

static bool resolve_symbols(void *library, const char *version)
{
    for (size_t i = 0; i < PT_COUNT_OF(symbols); i++) {
        if (symbols[i].since > pt_py.layout.minor)
            continue;
        void *address = dlsym(library, symbols[i].name);
        if (!address && symbols[i].older_name)
            address = dlsym(library, symbols[i].older_name);
        if (!address) {
            pt_message("this Python %s does not export %s; running untraced", version,
                       symbols[i].name);
            return false;
        }
        memcpy((char *)&pt_py + symbols[i].offset, &address, sizeof address);
    }
    return true;
}

bool pt_python_load(void *library)
{
    char *version = pt_py.version;
    const char *(*get_version)(void) = (const char *(*)(void))dlsym(library, "Py_GetVersion");
    const char *banner = get_version();
    bool free_threaded = dlsym(library, "_Py_DecRefShared");
    snprintf(version, sizeof pt_py.version, "%.*s%s", (int)strcspn(banner, " "), banner,
             free_threaded ? "t" : "");

    unsigned parts[3] = {0};
    for (size_t i = 0; i < PT_COUNT_OF(parts); i++) {
        char *end;
        parts[i] = (unsigned)strtoul(banner, &end, 10);
        banner = end + (*end == '.');
    }
    const struct pt_layout *layout = pt_layout_find(parts[0], parts[1], free_threaded);
    if (!layout) {
        pt_message("Python %s is not supported (3.8 to 3.15 and 3.14t are); running untraced",
                   version);
        return false;
    }
    if (dlsym(library, "PyModule_Create2TraceRefs")) {
        pt_message("Python built with Py_TRACE_REFS is not supported; running untraced");
        return false;
    }
    pt_py.layout = *layout;
    pt_py.quirks = pt_quirks_of(parts[1], parts[2]);
    pt_py.release = parts[1] * 100 + parts[2];
    python_library = library;
    return resolve_symbols(library, version);
}

void *pt_python_symbol(const char *name)
{
    void *address = dlsym(python_library, name);
    if (!address)
        dlerror();
    return address;
}

PyObject *pt_python_none(void)
{
    pt_py.Py_IncRef(pt_py._Py_NoneStruct);
    return pt_py._Py_NoneStruct;
}

bool pt_python_succeeded(PyObject *result)
{
    if (result)
        pt_py.Py_DecRef(result);
    else
        pt_py.PyErr_Clear();
    return result;
}

void pt_python_release(PyObject *const *references, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pt_py.Py_DecRef(references[i]);
}

PyObject *pt_python_attribute(PyObject *object, const char *name)
{
    PyObject *key = object ? pt_py.PyUnicode_InternFromString(name) : NULL;
    PyObject *value = key ? pt_py.PyObject_GenericGetAttr(object, key) : NULL;
    pt_py.Py_DecRef(key);
    if (!value)
        pt_py.PyErr_Clear();
    return value;
}

PyObject *pt_python_attribute_path(PyObject *object, const char *path)
{
    pt_py.Py_IncRef(object);
    while (object && *path) {
        char name[32];
        size_t size = strcspn(path, ".");
        snprintf(name, sizeof name, "%.*s", (int)size, path);
        path += size + (path[size] == '.');
        PyObject *value = pt_python_attribute(object, name);
        pt_py.Py_DecRef(object);
        object = value;
    }
    return object;
}

PyObject *pt_python_loaded_module(const char *name)
{
    PyObject *module = pt_py.PyDict_GetItemString(pt_py.PyImport_GetModuleDict(), name);
    return module && pt_py.PyType_IsSubtype(pt_type_of(module), pt_py.PyModule_Type) ? module
                                                                                     : NULL;
}
