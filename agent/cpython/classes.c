#include "agent/cpython/classes.h"

#include "agent/cpython/patch.h"

static pt_init_function *real_type_init;
static pt_class_visitor *_Atomic new_class_visitor;

static int initialize_type(PyObject *type, PyObject *arguments, PyObject *keywords)
{
    pt_class_visitor *visit = new_class_visitor;
    if (visit)
        visit(type);
    return real_type_init(type, arguments, keywords);
}

void pt_classes_watch_new(pt_class_visitor *visit)
{
    new_class_visitor = visit;
    if (visit)
        pt_patch_init(pt_py.PyType_Type, initialize_type, (void *)&real_type_init);
}

void pt_classes_visit_all(pt_class_visitor *visit)
{
    PyObject *root = PT_MEMBER(PyObject *, pt_py.PyType_Type, PT_TYPE_BASE);
    PyObject *subclasses = pt_py.PyObject_GetAttrString(pt_py.PyType_Type, "__subclasses__");
    PyObject *types = subclasses ? pt_py.Py_BuildValue("[O]", root) : NULL;
    for (ssize_t i = 0; types && i < pt_py.PyList_Size(types); i++) {
        PyObject *type = pt_py.PyList_GetItem(types, i);
        visit(type);
        PyObject *heirs = pt_py.PyObject_CallFunctionObjArgs(subclasses, type, NULL);
        /* A class with several bases is taken from its main one. */
        for (ssize_t j = 0; heirs && j < pt_py.PyList_Size(heirs); j++)
            if (PT_MEMBER(PyObject *, pt_py.PyList_GetItem(heirs, j), PT_TYPE_BASE) == type)
                pt_py.PyList_Append(types, pt_py.PyList_GetItem(heirs, j));
        pt_py.Py_DecRef(heirs);
        pt_py.PyErr_Clear();
    }
    pt_py.Py_DecRef(subclasses);
    pt_python_succeeded(types);
}
