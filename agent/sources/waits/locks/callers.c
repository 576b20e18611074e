#include "agent/sources/waits/locks/callers.h"

#include "agent/cpython/frame.h"
#include "agent/cpython/naming.h"
#include "agent/cpython/own_work.h"
#include "agent/cpython/text.h"
#include "agent/dispatch/function_state.h"
#include "agent/record/record.h"

#include <stdio.h>
#include <stdlib.h>

#define FRAMES_SEARCHED 32
#define ROLE_CACHE_BITS 10
#define SITE_TABLE_BITS 11
#define SITE_PROBES 16
#define WRAPPERS_SEARCHED 4

/* A role fits into the bits that a function's state leaves free for an operation. */
enum role {
    UNRECORDED,
    PROGRAM,
    LIBRARY,
    LIBRARY_MODULE,
    LIBRARY_CONSTRUCTOR,
    SYNCHRONIZATION,
    CONDITION_WAIT,
    WORK_ITEM,
    ROLE_MASK = (1 << PT_OP_BITS) - 1,
};

static size_t hash_of(uint64_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* The state without its flags, which identifies the function; 0 if it has no symbol. */
static uint64_t identity_of(PyObject *code)
{
    uint64_t state = code && pt_type_of(code) == pt_py.PyCode_Type && pt_code_is_prepared
                         ? pt_code_state(code)
                         : 0;
    uint32_t symbol = pt_function_symbol(state);
    return symbol ? pt_function_state(pt_function_generation(state), symbol) : 0;
}

uint32_t pt_lock_symbol_of(PyObject *code)
{
    uint64_t identity = identity_of(code);
    return pt_function_generation(identity) == pt_cursor->generation ? pt_function_symbol(identity)
                                                                     : 0;
}

static enum role role_of_symbol(const struct pt_symbol *symbol, PyObject *name)
{
    if (symbol->group != PT_GROUP_STDLIB)
        return PROGRAM;
    if (pt_text_equals(name, "<module>"))
        return LIBRARY_MODULE;
    if (pt_text_equals(name, "__init__"))
        return LIBRARY_CONSTRUCTOR;
    if (pt_text_is(symbol->module, "threading"))
        return pt_text_equals(name, "wait") ? CONDITION_WAIT : SYNCHRONIZATION;
    if (pt_text_is(symbol->module, "concurrent.futures.thread") && pt_text_equals(name, "run"))
        return WORK_ITEM;
    bool synchronizes = pt_text_is(symbol->module, "queue") ||
                        pt_text_is(symbol->module, "concurrent.futures._base");
    return synchronizes ? SYNCHRONIZATION : LIBRARY;
}

static __attribute__((noinline)) enum role find_role(void *frame)
{
    PyObject *code = pt_frame_code(frame);
    struct pt_own_work work;
    struct pt_symbol symbol;
    enum role role = UNRECORDED;
    pt_own_work_begin(&work);
    if (pt_code_describe(&(struct pt_code_use){code, pt_frame_globals(frame)}, &symbol))
        role = role_of_symbol(&symbol, PT_FIELD(PyObject *, code, pt_py.layout.code_name));
    pt_code_release_symbol(&symbol);
    pt_own_work_end(&work);
    return role;
}

static enum role role_of(void *frame)
{
    static _Atomic uint64_t cache[1 << ROLE_CACHE_BITS];
    uint64_t identity = identity_of(pt_frame_code(frame));
    if (!identity)
        return UNRECORDED;
    _Atomic uint64_t *place = &cache[hash_of(identity, ROLE_CACHE_BITS)];
    uint64_t cached = atomic_load_explicit(place, memory_order_relaxed);
    if ((cached & ~(uint64_t)ROLE_MASK) != identity) {
        cached = identity | find_role(frame);
        atomic_store_explicit(place, cached, memory_order_relaxed);
    }
    return cached & ROLE_MASK;
}

static PyObject *first_argument(void *frame)
{
    bool has_one = PT_FIELD(int, pt_frame_code(frame), pt_py.layout.code_argument_count);
    return has_one ? pt_frame_argument(frame, 0) : NULL;
}

/* What a wrapper calls: a new reference, or NULL. */
static PyObject *unwrap(PyObject *callable)
{
    PyObject *type = pt_type_of(callable);
    if (type == pt_py.PyMethod_Type)
        return pt_python_attribute(callable, "__func__");
    if (type == pt_py.PyFunction_Type)
        return pt_python_attribute(callable, "__code__");
    if (pt_type_is_named(type, "functools.partial"))
        return pt_python_attribute(callable, "func");
    return NULL;
}

PyObject *pt_lock_code_of(PyObject *callable)
{
    pt_py.Py_IncRef(callable);
    for (int i = 0; callable && i < WRAPPERS_SEARCHED; i++) {
        PyObject *inner = unwrap(callable);
        pt_py.Py_DecRef(callable);
        callable = inner;
        if (callable && pt_type_of(callable) == pt_py.PyCode_Type)
            return callable;
    }
    pt_py.Py_DecRef(callable);
    return NULL;
}

/* A pool's thread sets a future's result after the submitted function has returned. */
static uint32_t submitted_function(void *frame)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    PyObject *item = first_argument(frame);
    PyObject *function = pt_python_attribute(item, "fn");
    /* From 3.14 the function is the first item of a tuple. */
    PyObject *task = function ? NULL : pt_python_attribute(item, "task");
    PyObject *code = pt_lock_code_of(
        task && pt_type_of(task) == pt_py.PyTuple_Type ? pt_py.PyTuple_GetItem(task, 0) : function);
    uint32_t symbol = pt_lock_symbol_of(code);
    PT_PYTHON_RELEASE(code, task, function, item);
    pt_own_work_end(&work);
    return symbol;
}

uint32_t pt_lock_caller(void)
{
    uint32_t fallback = 0;
    void *frame = pt_frame_current();
    for (int i = 0; frame && i < FRAMES_SEARCHED; i++, frame = pt_frame_caller(frame)) {
        enum role role = role_of(frame);
        if (role == PROGRAM)
            return pt_lock_symbol_of(pt_frame_code(frame));
        uint32_t submitted = role == WORK_ITEM ? submitted_function(frame) : 0;
        if (submitted)
            return submitted;
        if (!fallback && role != UNRECORDED && role != SYNCHRONIZATION && role != CONDITION_WAIT)
            fallback = pt_lock_symbol_of(pt_frame_code(frame));
    }
    return fallback;
}

struct site {
    uint64_t key;
    char text[];
};

static const char *after_last(const char *text, char separator)
{
    const char *found = strrchr(text, separator);
    return found ? found + 1 : text;
}

static struct site *new_site(uint64_t key, const char *kind, void *frame, int line)
{
    struct pt_own_work work;
    char text[128];
    pt_own_work_begin(&work);
    struct pt_text file = pt_text_copy(
        frame ? PT_FIELD(PyObject *, pt_frame_code(frame), pt_py.layout.code_file) : NULL);
    if (file.size)
        snprintf(text, sizeof text, "%.40s made at %.60s:%d", kind, after_last(file.bytes, '/'),
                 line);
    else
        snprintf(text, sizeof text, "%.40s", kind);
    pt_text_free(file);
    size_t size = strlen(text) + 1;
    struct site *site = malloc(sizeof *site + size);
    if (site) {
        site->key = key;
        memcpy(site->text, text, size);
    }
    pt_own_work_end(&work);
    return site;
}

static const char *describe_site(const char *kind, void *frame)
{
    static struct site *_Atomic sites[(1 << SITE_TABLE_BITS) + SITE_PROBES];
    int line = pt_frame_line(frame);
    uint64_t key = (frame ? identity_of(pt_frame_code(frame)) : 0) * 0x100000001b3 ^ (unsigned)line;
    for (const char *at = kind; *at; at++)
        key = key * 0x100000001b3 ^ (uint8_t)*at;
    struct site *_Atomic *place = &sites[hash_of(key, SITE_TABLE_BITS)];
    for (int i = 0; i < SITE_PROBES; i++, place++) {
        struct site *site = *place, *made = site ? NULL : new_site(key, kind, frame, line);
        if (made && atomic_compare_exchange_strong(place, &site, made))
            return made->text;
        free(made);
        if (site && site->key == key)
            return site->text;
    }
    return NULL;
}

/* The frame keeps the instance alive, and so the name of its type. */
static const char *constructed_type(void *frame, const char *otherwise)
{
    PyObject *instance = first_argument(frame);
    const char *name =
        instance ? PT_MEMBER(const char *, pt_type_of(instance), PT_TYPE_NAME) : otherwise;
    pt_py.Py_DecRef(instance);
    return name;
}

const char *pt_lock_describe_new(const char *kind, const char *condition)
{
    void *frame = pt_frame_current();
    if (frame && role_of(frame) == CONDITION_WAIT)
        return condition;
    for (int i = 0; frame && i < FRAMES_SEARCHED; i++, frame = pt_frame_caller(frame)) {
        enum role role = role_of(frame);
        if (role == PROGRAM || role == LIBRARY_MODULE)
            return describe_site(kind, frame);
        if (role == LIBRARY_CONSTRUCTOR)
            kind = constructed_type(frame, kind);
    }
    return describe_site(kind, NULL);
}
