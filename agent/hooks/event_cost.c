#include "agent/hooks/event_cost.h"

#include "agent/dispatch/calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define CALLS ((size_t)100)
#define ROUNDS 5 /* the best counts, since the first are cold and any may be interrupted */
#define WORDS (4 * CALLS)
#define FILE_INPUT 257

static const char source[] = "def f(): pass\n"
                             "def g(turns):\n"
                             " for _ in turns: f()\n";

/* With `cursor`, each round starts at its buffer's beginning. */
static uint64_t time_calls(const struct pt_cost_probe *probe, struct pt_cursor *cursor)
{
    PyObject *loop = pt_py.PyDict_GetItemString(probe->globals, "g");
    uint64_t best_ns = UINT64_MAX;
    for (int round = 0; loop && round < ROUNDS; round++) {
        if (cursor)
            cursor->state = 0;
        uint64_t start_ns = pt_clock_ns();
        if (!pt_python_succeeded(pt_py.PyObject_CallFunctionObjArgs(loop, probe->turns, NULL)))
            return UINT64_MAX;
        uint64_t taken_ns = pt_clock_ns() - start_ns;
        best_ns = taken_ns < best_ns ? taken_ns : best_ns;
    }
    return best_ns;
}

void pt_cost_begin(struct pt_cost_probe *probe)
{
    PyObject *(*run)(const char *, int, PyObject *, PyObject *, void *) =
        pt_python_symbol("PyRun_StringFlags");
    *probe = (struct pt_cost_probe){
        .globals = pt_py.Py_BuildValue("{sO}", "__builtins__", pt_py.PyEval_GetBuiltins()),
        .turns = pt_py.PyObject_CallFunction(pt_python_symbol("PyBytes_Type"), "i", (int)CALLS),
        .untraced_ns = UINT64_MAX,
    };
    if (run && probe->globals && probe->turns &&
        pt_python_succeeded(run(source, FILE_INPUT, probe->globals, probe->globals, NULL)))
        probe->untraced_ns = time_calls(probe, NULL);
}

static bool give_state(const struct pt_cost_probe *probe, const char *name, uint64_t state)
{
    PyObject *code =
        pt_python_attribute(pt_py.PyDict_GetItemString(probe->globals, name), "__code__");
    if (code)
        pt_code_set_state(code, state);
    bool given = code && pt_code_state(code) == state;
    pt_py.Py_DecRef(code);
    return given;
}

static uint64_t time_into_scratch(const struct pt_cost_probe *probe)
{
    struct pt_cursor *own = pt_cursor;
    struct pt_cursor scratch = {
        .limit = WORDS,
        .generation = 1u << PT_GENERATION_SHIFT,
        .slot = malloc(sizeof *scratch.slot + WORDS * sizeof(uint64_t)),
        .window = UINT64_MAX,
    };
    uint64_t state = pt_function_state(scratch.generation, 1), traced_ns = UINT64_MAX;
    if (scratch.slot && give_state(probe, "f", state) && give_state(probe, "g", state)) {
        pt_cursor = &scratch;
        traced_ns = time_calls(probe, &scratch);
        pt_cursor = own;
    }
    free(scratch.slot);
    return traced_ns;
}

void pt_cost_finish(struct pt_cost_probe *probe, bool is_hooked)
{
    /* With another clock, events take a slower path than the one that is timed here. */
    bool can_measure = is_hooked && probe->untraced_ns != UINT64_MAX && pt_clock_uses_counter();
    uint64_t traced_ns = can_measure ? time_into_scratch(probe) : UINT64_MAX;
    if (traced_ns != UINT64_MAX && traced_ns > probe->untraced_ns) {
        char cost[24];
        snprintf(cost, sizeof cost, "%" PRIu64,
                 (traced_ns - probe->untraced_ns + CALLS) / (2 * CALLS));
        pt_record_entry(&(struct pt_entry){
            PT_ENTRY_SETTING, .texts = {pt_text_of("event_cost_ns"), pt_text_of(cost)}});
    }
    /* The functions refer back to it, and the program would count that garbage. */
    if (probe->globals)
        pt_py.PyDict_Clear(probe->globals);
    pt_py.Py_DecRef(probe->globals);
    pt_py.Py_DecRef(probe->turns);
    pt_py.PyErr_Clear();
}
