#include "agent/cpython/owner.h"

#include "agent/cpython/contents.h"
#include "agent/cpython/frame.h"
#include "agent/cpython/text.h"

#include <stdio.h>

#define WRAPPERS_MAX 4

/* The object of the innermost running frame of this code, or NULL. */
static PyObject *find_frame(PyObject *code)
{
    bool begun = pt_frame_objects_begin();
    PyObject *object = pt_py.PyEval_GetFrame();
    while (object && pt_frame_object_code(object) != code)
        object = pt_frame_object_caller(object);
    pt_frame_objects_end(begun);
    return object;
}

/* A new reference, or NULL. */
static PyObject *first_argument(const struct pt_code_use *use)
{
    if (!use->globals || !PT_FIELD(int, use->code, pt_py.layout.code_argument_count))
        return NULL;
    if (use->is_starting)
        return pt_frame_argument(use->frame, 0);
    PyObject *object = find_frame(use->code);
    PyObject *value = object ? pt_frame_argument(pt_frame_of_object(object), 0) : NULL;
    pt_py.PyErr_Clear();
    return value;
}

/* Whether a member of a class is a function with this code, or wraps one. */
static bool has_code(PyObject *member, PyObject *code, unsigned wrappers)
{
    PyObject *type = pt_type_of(member);
    const char *inner_name = NULL;
    if (type == pt_py.PyFunction_Type) {
        if (PT_FIELD(PyObject *, member, pt_contents.function_code) == code)
            return true;
        inner_name = "__wrapped__";
    } else if (type == pt_py.PyStaticMethod_Type || type == pt_py.PyClassMethod_Type) {
        inner_name = "__func__";
    }
    PyObject *inner =
        inner_name && wrappers < WRAPPERS_MAX ? pt_python_attribute(member, inner_name) : NULL;
    bool found = inner && has_code(inner, code, wrappers + 1);
    pt_py.Py_DecRef(inner);
    return found;
}

/* The name under which the class itself has the code: borrowed, or NULL. */
static PyObject *find_member(PyObject *class, PyObject *code)
{
    PyObject *members = PT_MEMBER(PyObject *, class, PT_TYPE_DICT);
    PyObject *name = PT_FIELD(PyObject *, code, pt_py.layout.code_name);
    /* One closure may serve many classes, unless it is a dataclass's. */
    if (!members || (PT_FIELD(int, code, pt_py.layout.code_flags) & PT_CO_NESTED &&
                     !pt_py.PyDict_GetItemString(members, "__dataclass_fields__")))
        return NULL;
    /* A named tuple's constructor is a lambda. */
    PyObject *member = NULL;
    if (pt_text_equals(name, "<lambda>")) {
        for (ssize_t at = 0; pt_py.PyDict_Next(members, &at, &name, &member);)
            if (pt_text_equals(name, "__new__"))
                break;
        member = pt_text_equals(name, "__new__") ? member : NULL;
    } else if (pt_type_of(name) == pt_py.PyUnicode_Type) {
        member = pt_py.PyDict_GetItem(members, name);
    }
    return member && has_code(member, code, 0) ? name : NULL;
}

static struct pt_text join_names(PyObject *class, PyObject *member_name)
{
    if (!(PT_MEMBER(unsigned long, class, PT_TYPE_FLAGS) & PT_TYPE_FLAG_HEAP))
        return (struct pt_text){0};
    struct pt_text head =
        pt_text_copy(PT_FIELD(PyObject *, class, pt_contents.type_qualified_name));
    struct pt_text tail = pt_text_copy(member_name);
    char *name = NULL;
    if (!head.size || !tail.size || asprintf(&name, "%s.%s", head.bytes, tail.bytes) < 0)
        name = NULL;
    pt_text_free(head);
    pt_text_free(tail);
    return pt_text_of(name);
}

static struct pt_text name_in_bases(PyObject *class, PyObject *code)
{
    PyObject *bases = PT_MEMBER(PyObject *, class, PT_TYPE_MRO);
    for (ssize_t i = 0; bases && i < pt_py.PyTuple_Size(bases); i++) {
        PyObject *base = pt_py.PyTuple_GetItem(bases, i), *name = find_member(base, code);
        if (name)
            return join_names(base, name);
    }
    return (struct pt_text){0};
}

struct pt_text pt_owner_method_name(const struct pt_code_use *use)
{
    PyObject *self = first_argument(use);
    if (!self)
        return (struct pt_text){0};
    struct pt_text name = name_in_bases(pt_type_of(self), use->code);
    if (!name.bytes && pt_py.PyType_IsSubtype(pt_type_of(self), pt_py.PyType_Type))
        name = name_in_bases(self, use->code);
    pt_py.Py_DecRef(self);
    return name;
}
