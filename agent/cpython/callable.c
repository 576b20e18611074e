#include "agent/cpython/callable.h"

#include "agent/cpython/code.h"
#include "agent/cpython/groups.h"
#include "agent/cpython/own_work.h"
#include "agent/cpython/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define UFUNC_TYPE "numpy.ufunc"
#define FORTRAN_TYPE "fortran"

static PyObject *call_back(PyObject *callable, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    (void)keywords;
    size_t without_flag = count << 1 >> 1;
    return pt_callable_definition(callable)->function(
        PT_MEMBER(PyObject *, callable, PT_BUILTIN_SELF), arguments, (ssize_t)without_flag);
}

PyObject *pt_callable_new_callback(const struct pt_method_def *method, PyObject *self)
{
    PyObject *callable = pt_py.PyCFunction_NewEx(method, self, NULL);
    ssize_t offset = PT_MEMBER(ssize_t, pt_py.PyCFunction_Type, PT_TYPE_VECTORCALL_OFFSET);
    if (callable)
        PT_FIELD(void *, callable, offset) = call_back;
    return callable;
}

static const char *name_of_type(const PyObject *type)
{
    return PT_MEMBER(const char *, type, PT_TYPE_NAME);
}

bool pt_callable_is_foreign(PyObject *callable)
{
    static const char *const types[] = {
        "ufunc",
        "_ArrayFunctionDispatcher",
        "cython_function_or_method",
        "fused_cython_function",
        "nb_func",
        "nb_method",
        FORTRAN_TYPE,
    };
    const char *name = name_of_type(pt_type_of(callable)), *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    for (size_t i = 0; i < PT_COUNT_OF(types); i++)
        if (*name == *types[i] && !strcmp(name, types[i]))
            return true;
    return false;
}

static uint64_t hash_with(uint64_t seed, struct pt_text text)
{
    return XXH3_64bits_withSeed(text.bytes, text.size, seed);
}

/* f2py's objects answer only through the type's older getter, with "function ddot". */
static struct pt_text fortran_name(PyObject *callable)
{
    PyObject *name = pt_py.PyObject_GetAttrString(callable, "__name__");
    struct pt_text text = pt_text_copy(name);
    pt_python_succeeded(name);
    const char *space = text.size ? strrchr(text.bytes, ' ') : NULL;
    char *last_word = strdup(space ? space + 1 : text.size ? text.bytes : FORTRAN_TYPE);
    pt_text_free(text);
    return last_word ? pt_text_of(last_word) : (struct pt_text){0};
}

static struct pt_text foreign_name(PyObject *callable)
{
    PyObject *type = pt_type_of(callable);
    if (PT_MEMBER(void *, type, PT_TYPE_OLD_GETTER) && pt_type_is_named(type, FORTRAN_TYPE))
        return fortran_name(callable);
    struct pt_text name = pt_text_of_attribute(callable, "__qualname__");
    if (name.size)
        return name;
    pt_text_free(name);
    return pt_text_of_attribute(callable, "__name__");
}

uint64_t pt_callable_hash(PyObject *callable)
{
    const struct pt_method_def *definition = pt_callable_definition(callable);
    if (definition)
        return hash_with((uintptr_t)definition, pt_text_of(definition->name));
    if (pt_type_is_named(pt_type_of(callable), UFUNC_TYPE))
        return hash_with(0, pt_text_of(PT_MEMBER(const char *, callable, PT_UFUNC_NAME)));
    struct pt_own_work work;
    pt_own_work_begin(&work);
    struct pt_text name = foreign_name(callable),
                   module = pt_text_of_attribute(callable, "__module__");
    uint64_t hash = hash_with(hash_with(1, module), name);
    pt_text_free(name);
    pt_text_free(module);
    pt_own_work_end(&work);
    return hash;
}

static bool defines(PyObject *type, const struct pt_method_def *wanted)
{
    const struct pt_method_def *method = PT_MEMBER(struct pt_method_def *, type, PT_TYPE_METHODS);
    while (method && method->name && method != wanted)
        method++;
    return method == wanted;
}

static PyObject *find_definer(PyObject *type, const struct pt_method_def *definition)
{
    PyObject *order = PT_MEMBER(PyObject *, type, PT_TYPE_MRO);
    for (ssize_t i = 0; order && i < pt_py.PyTuple_Size(order); i++)
        if (defines(pt_py.PyTuple_GetItem(order, i), definition))
            return pt_py.PyTuple_GetItem(order, i);
    return NULL;
}

/* The class that has the method, whichever subclass it was called on; or NULL. */
static PyObject *class_of(PyObject *callable, const struct pt_method_def *definition)
{
    if (pt_type_of(callable) == pt_py.PyMethodDescr_Type)
        return PT_MEMBER(PyObject *, callable, PT_DESCRIPTOR_TYPE);
    PyObject *self = PT_MEMBER(PyObject *, callable, PT_BUILTIN_SELF);
    if (!self)
        return NULL;
    bool is_class = pt_py.PyType_IsSubtype(pt_type_of(self), pt_py.PyType_Type);
    return (is_class ? find_definer(self, definition) : NULL)
               ?: find_definer(pt_type_of(self), definition);
}

static struct pt_text joined(struct pt_text head, const char *tail)
{
    char *text;
    int size = asprintf(&text, "%.*s%s%s", (int)head.size, head.bytes, head.size ? "." : "", tail);
    return size < 0 ? (struct pt_text){0} : (struct pt_text){text, (size_t)size};
}

/* A type in C has its module before the last dot of its name. */
static struct pt_text module_of_type(const PyObject *type)
{
    const char *name = name_of_type(type), *dot = strrchr(name, '.');
    return pt_text_of(dot ? strndup(name, (size_t)(dot - name)) : strdup("builtins"));
}

static enum pt_group group_of(const void *function)
{
    Dl_info object, interpreter, agent;
    if (!dladdr(function, &object) || !dladdr((void *)pt_py.Py_IncRef, &interpreter) ||
        !dladdr(&pt_py, &agent))
        return PT_GROUP_APP;
    /* The agent puts wrappers in the place of some of the interpreter's functions. */
    if (object.dli_fbase == interpreter.dli_fbase || object.dli_fbase == agent.dli_fbase)
        return PT_GROUP_STDLIB;
    return pt_group_of_file(object.dli_fname);
}

static void describe_builtin(PyObject *callable, const struct pt_method_def *definition,
                             struct pt_symbol *symbol)
{
    PyObject *type = class_of(callable, definition);
    const char *name = type ? name_of_type(type) : "", *dot = strrchr(name, '.');
    symbol->name = joined(pt_text_of(dot ? dot + 1 : name), definition->name);
    symbol->module = type ? module_of_type(type)
                          : pt_text_copy(PT_MEMBER(PyObject *, callable, PT_BUILTIN_MODULE));
    symbol->group = group_of((void *)definition->function);
}

static void describe_foreign(PyObject *callable, struct pt_symbol *symbol)
{
    PyObject *type = pt_type_of(callable);
    symbol->name = foreign_name(callable);
    symbol->module = pt_type_is_named(type, UFUNC_TYPE)
                         ? module_of_type(type)
                         : pt_text_of_attribute(callable, "__module__");
    symbol->group = group_of(PT_MEMBER(void *, type, PT_TYPE_CALL));
    /* Extensions share these types, so the module's own file is a better guide to the group. */
    struct pt_text file = pt_text_of_attribute(
        symbol->module.size ? pt_python_loaded_module(symbol->module.bytes) : NULL, "__file__");
    if (file.size)
        symbol->group = pt_group_of_file(file.bytes);
    pt_text_free(file);
}

bool pt_callable_describe(PyObject *callable, struct pt_symbol *symbol)
{
    const struct pt_method_def *definition = pt_callable_definition(callable);
    *symbol = (struct pt_symbol){.kind = PT_KIND_C};
    if (definition)
        describe_builtin(callable, definition, symbol);
    else
        describe_foreign(callable, symbol);
    return symbol->name.bytes && symbol->module.bytes;
}
