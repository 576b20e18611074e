#include "agent/hooks/c_call_events.h"

#include "agent/cpython/callable.h"
#include "agent/cpython/naming.h"
#include "agent/cpython/own_work.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/first_sight.h"
#include "agent/dispatch/open_frames.h"
#include "agent/hooks/legacy_tracers.h"
#include "agent/hooks/monitoring.h"
#include "agent/hooks/set_profile.h"

#include <dlfcn.h>

#define TABLE_BITS 14
#define PROBES_MAX 16

/* In the place of a state: the definition was allocated, so its address does not identify it. */
#define BY_HASH UINT64_MAX

/* A function's state, by its definition's address or by an odd hash. A key is set once, so there is
 * no lock. A function that finds no place is named anew at each call. */
static struct known {
    _Atomic uint64_t key, state;
} table[1 << TABLE_BITS];

static inline struct known *first_place(uint64_t key)
{
    return &table[key * 0x9e3779b97f4a7c15u >> (64 - TABLE_BITS)];
}

static struct known *find_place(uint64_t key)
{
    for (size_t at = (size_t)(first_place(key) - table), end = at + PROBES_MAX; at < end; at++) {
        struct known *place = &table[at % PT_COUNT_OF(table)];
        uint64_t held = place->key;
        if (held == key ||
            (!held && (atomic_compare_exchange_strong(&place->key, &held, key) || held == key)))
            return place;
    }
    return NULL;
}

static struct known *place_of(PyObject *callable, const struct pt_method_def *definition)
{
    struct known *place = definition ? find_place((uintptr_t)definition) : NULL;
    Dl_info object;
    if (place && !place->state && !dladdr(definition, &object))
        place->state = BY_HASH;
    return place && place->state != BY_HASH ? place : find_place(pt_callable_hash(callable) | 1);
}

/* Up to 3.11 these functions replace our profile function, which would then miss their returns. */
static bool replaces_profile_function(const struct pt_symbol *symbol)
{
    return pt_py.layout.hook != PT_HOOK_MONITORING &&
           (pt_text_is(symbol->module, "_lsprof") ||
            (pt_text_is(symbol->module, "sys") && pt_text_is(symbol->name, "setprofile")));
}

static uint64_t learn(PyObject *callable, uint32_t generation)
{
    struct pt_own_work work;
    struct pt_symbol symbol;
    uint64_t state = 0;
    pt_own_work_begin(&work);
    if (pt_callable_describe(callable, &symbol))
        state = replaces_profile_function(&symbol)
                    ? pt_function_state(generation | PT_FUNCTION_DROPPED, 0)
                    : pt_first_sight_of_c_function(&symbol, generation);
    pt_code_release_symbol(&symbol);
    pt_own_work_end(&work);
    return state;
}

static __attribute__((noinline)) void
record_slowly(PyObject *callable, const struct pt_method_def *definition, enum pt_op op)
{
    uint32_t generation = pt_cursor->limit ? pt_cursor->generation : pt_open_frames_catch_up(NULL);
    struct known *place = generation ? place_of(callable, definition) : NULL;
    uint64_t held = place ? place->state : 0, state = held;
    if (generation && pt_function_generation(state) != generation)
        state = learn(callable, generation);
    if (!state) {
        pt_record_lost();
        return;
    }
    state = pt_function_record(state, op);
    if (place && state != held)
        place->state = state;
}

static inline void record(PyObject *callable, enum pt_op op)
{
    const struct pt_method_def *definition = pt_callable_definition(callable);
    if (PT_LIKELY(definition)) {
        const struct known *place = first_place((uintptr_t)definition);
        if (PT_LIKELY(place->key == (uintptr_t)definition) && pt_calls_try(place->state, op))
            return;
    } else if (!pt_callable_is_foreign(callable)) {
        return;
    }
    record_slowly(callable, definition, op);
}

/* When a method object is called with *args, the interpreter reports the call but not its
 * return. */
static bool is_star_call(PyObject *const *arguments)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    PyObject *bytes = pt_python_attribute(arguments[0], "co_code");
    long offset = pt_py.PyLong_AsLong(arguments[1]);
    bool is_star = bytes && offset >= 0 && offset < pt_py.PyObject_Size(bytes) &&
                   (uint8_t)pt_py.PyBytes_AsString(bytes)[offset] == pt_py.layout.star_call_opcode;
    pt_py.Py_DecRef(bytes);
    pt_own_work_end(&work);
    return is_star;
}

static inline PyObject *on_event(PyObject *const *arguments, size_t count, enum pt_op op)
{
    if (PT_UNLIKELY(!pt_callback_has_code(arguments, count, 3)))
        return pt_py._Py_NoneStruct;
    PyObject *callable = arguments[2];
    bool is_method = pt_type_of(callable) == pt_py.PyMethod_Type;
    if (is_method)
        callable = PT_MEMBER(PyObject *, callable, PT_METHOD_FUNCTION);
    PyObject *type = pt_type_of(callable);
    if (type != pt_py.PyFunction_Type && type != pt_py.PyType_Type &&
        !(is_method && is_star_call(arguments)))
        record(callable, op);
    return pt_py._Py_NoneStruct;
}

static PyObject *on_call(PyObject *self, PyObject *const *arguments, size_t count,
                         PyObject *keywords)
{
    (void)self, (void)keywords;
    return on_event(arguments, count, PT_OP_CALL);
}

static PyObject *on_return(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords)
{
    (void)self, (void)keywords;
    return on_event(arguments, count, PT_OP_EXIT);
}

static PyObject *on_raise(PyObject *self, PyObject *const *arguments, size_t count,
                          PyObject *keywords)
{
    (void)self, (void)keywords;
    return on_event(arguments, count, PT_OP_UNWIND);
}

static bool is_on;

static int on_profile(PyObject *object, PyObject *frame, int what, PyObject *callable)
{
    static const enum pt_op ops[] = {
        [PT_TRACE_C_CALL] = PT_OP_CALL,
        [PT_TRACE_C_EXCEPTION] = PT_OP_UNWIND,
        [PT_TRACE_C_RETURN] = PT_OP_EXIT,
    };
    (void)object, (void)frame;
    if (PT_UNLIKELY(!is_on))
        pt_legacy_tracers_refresh(); /* another thread stopped the recording */
    else if (what >= PT_TRACE_C_CALL && what <= PT_TRACE_C_RETURN)
        record(callable, ops[what]);
    return 0;
}

void pt_c_call_events_start(void)
{
    is_on = true;
    pt_set_profile_hide_returns(pt_py.layout.hook == PT_HOOK_MONITORING ? NULL : on_profile);
    if (pt_py.layout.hook != PT_HOOK_MONITORING) {
        pt_legacy_tracers_use_profile(on_profile);
        return;
    }
    long call = pt_monitoring_register("CALL", on_call);
    if (!call || !pt_monitoring_register("C_RETURN", on_return) ||
        !pt_monitoring_register("C_RAISE", on_raise) || !pt_monitoring_add_events(call))
        pt_record_note(PT_NOTE_LOSS, "C calls are missing: sys.monitoring refuses to report them");
}

void pt_c_call_events_stop(void)
{
    is_on = false;
}
