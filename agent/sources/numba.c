/* Numba's compilations, passes and locks, from the two functions that broadcast its events. */
#include "format/trace/numba.h"
#include "agent/cpython/frame.h"
#include "agent/cpython/naming.h"
#include "agent/cpython/text.h"
#include "agent/dispatch/calls.h"
#include "agent/record/spans.h"
#include "agent/sources/source.h"

#include <stdio.h>
#include <stdlib.h>

#define EVENT_MODULE "numba.core.event"

static atomic_bool has_given_up;

static void give_up(void)
{
    if (!atomic_exchange(&has_given_up, true))
        pt_record_note(PT_NOTE_INFO, "Numba is not recorded: this version's events are not as "
                                     "expected");
}

static PyObject *item_of(PyObject *data, const char *key)
{
    return data && pt_type_of(data) == pt_py.PyDict_Type ? pt_py.PyDict_GetItemString(data, key)
                                                         : NULL;
}

static void print_attribute(FILE *out, const char *before, PyObject *object, const char *path)
{
    struct pt_text text = pt_text_of_attribute(object, path);
    fprintf(out, "%s%s", before, text.size ? text.bytes : "?");
    pt_text_free(text);
}

static struct pt_text name_compilation(PyObject *function, PyObject *types)
{
    char *name = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&name, &size);
    if (!out)
        return (struct pt_text){0};
    print_attribute(out, PT_NUMBA_COMPILE, function, "__qualname__");
    fputc('(', out);
    for (ssize_t i = 0; i < pt_py.PyTuple_Size(types); i++)
        print_attribute(out, i ? ", " : "", pt_py.PyTuple_GetItem(types, i), "name");
    fputc(')', out);
    fclose(out);
    return (struct pt_text){name, name ? size : 0};
}

static bool describe_compilation(PyObject *data, struct pt_symbol *symbol)
{
    PyObject *dispatcher = item_of(data, "dispatcher"), *arguments = item_of(data, "args");
    PyObject *function = pt_python_attribute(dispatcher, "py_func")
                             ?: pt_python_attribute_path(dispatcher, "func_ir.func_id.func");
    PyObject *code = pt_python_attribute(function, "__code__");
    PyObject *globals = pt_python_attribute(function, "__globals__");
    PyObject *types =
        arguments ? pt_py.PyObject_CallFunctionObjArgs(pt_py.PyTuple_Type, arguments, NULL) : NULL;
    bool described = types && code && pt_type_of(code) == pt_py.PyCode_Type && globals &&
                     pt_type_of(globals) == pt_py.PyDict_Type;
    if (described && pt_code_describe(&(struct pt_code_use){code, globals}, symbol)) {
        pt_text_free(symbol->name);
        symbol->name = name_compilation(function, types);
    }
    PT_PYTHON_RELEASE(types, globals, code, function);
    return described;
}

static bool describe_pass(PyObject *data, struct pt_symbol *symbol)
{
    symbol->name = pt_text_copy(item_of(data, "name"));
    symbol->module = pt_text_copy(item_of(data, "module"));
    return item_of(data, "name");
}

static const struct kind {
    const char *event, *fixed_name;
    bool (*describe)(PyObject *data, struct pt_symbol *symbol);
} kinds[] = {
    {"numba:llvm_lock", PT_NUMBA_LLVM_LOCK, NULL},
    {"numba:compiler_lock", PT_NUMBA_COMPILER_LOCK, NULL},
    {"numba:run_pass", NULL, describe_pass},
    {"numba:compile", NULL, describe_compilation},
};

static const struct kind *kind_of(const struct pt_call *call)
{
    PyObject *name =
        call->op == PT_OP_CALL && !has_given_up ? pt_frame_argument(call->frame, 0) : NULL;
    const struct kind *found = NULL;
    for (size_t i = 0; name && !found && i < PT_COUNT_OF(kinds); i++)
        found = pt_text_equals(name, kinds[i].event) ? &kinds[i] : NULL;
    pt_py.Py_DecRef(name);
    return found;
}

static uint32_t symbol_for(const struct kind *kind, const struct pt_call *call)
{
    struct pt_symbol symbol = {.kind = PT_KIND_NUMBA, .group = PT_GROUP_PACKAGES};
    if (kind->fixed_name) {
        symbol.name = pt_text_of(kind->fixed_name);
        symbol.module = pt_text_of("numba");
        return pt_record_symbol(&symbol);
    }
    PyObject *data = pt_frame_argument(call->frame, 1);
    if (!kind->describe(data, &symbol))
        give_up();
    symbol.kind = PT_KIND_NUMBA;
    uint32_t id = symbol.name.size ? pt_record_symbol(&symbol) : 0;
    pt_code_release_symbol(&symbol);
    pt_py.Py_DecRef(data);
    return id;
}

static bool is_helper(PyObject *code)
{
    static const char *const names[] = {"start_event",   "enter_fn", "__enter__",
                                        "trigger_event", "acquire",  "enter_context"};
    for (size_t i = 0; i < PT_COUNT_OF(names); i++)
        if (pt_text_equals(PT_FIELD(PyObject *, code, pt_py.layout.code_name), names[i]))
            return true;
    return false;
}

/* The slice has to outlast the helper frames that enter its `with` block. This returns the symbol
 * of the outermost one. */
static uint32_t outermost_helper(const struct pt_call *call)
{
    uint32_t symbol = pt_calls_symbol(call->code);
    for (PyObject *frame = pt_py.PyEval_GetFrame(); frame && is_helper(pt_frame_object_code(frame));
         frame = pt_frame_object_caller(frame))
        symbol = pt_calls_symbol(pt_frame_object_code(frame)) ?: symbol;
    return symbol;
}

static void on_start(const struct pt_call *call)
{
    const struct kind *kind = kind_of(call);
    if (!kind)
        return;
    /* Having an owner keeps the span from being reported as cut short when a pause ends it. */
    struct pt_open_span span = {.key = (uintptr_t)kind, .owner = kind};
    span.symbol = symbol_for(kind, call);
    uint32_t beneath = outermost_helper(call);
    struct pt_span_thread *thread = pt_span_thread_enter();
    if (!thread)
        return;
    if (pt_span_open(thread, span, PT_OP_CALL, beneath))
        pt_span_settle(thread);
    pt_span_thread_leave(thread);
}

static void on_end(const struct pt_call *call)
{
    const struct kind *kind = kind_of(call);
    if (!kind)
        return;
    PyObject *details = kind->describe ? pt_frame_argument(call->frame, 2) : NULL;
    bool failed = details && pt_type_of(details) == pt_py.PyTuple_Type &&
                  pt_py.PyTuple_Size(details) &&
                  pt_py.PyTuple_GetItem(details, 0) != pt_py._Py_NoneStruct;
    pt_py.Py_DecRef(details);
    pt_span_close((uintptr_t)kind, failed ? PT_OP_UNWIND : PT_OP_EXIT);
}

static bool takes(PyObject *module, const char *path, int count)
{
    PyObject *code = pt_python_attribute_path(module, path);
    bool fits = code && pt_type_of(code) == pt_py.PyCode_Type &&
                PT_FIELD(int, code, pt_py.layout.code_argument_count) == count;
    pt_py.Py_DecRef(code);
    return fits;
}

static void on_import(const struct pt_call *call)
{
    PyObject *module = call->op == PT_OP_EXIT ? pt_python_loaded_module(EVENT_MODULE) : NULL;
    if (call->op == PT_OP_EXIT &&
        !(takes(module, "start_event.__code__", 2) && takes(module, "end_event.__code__", 3)))
        give_up();
}

const struct pt_source pt_source_numba = {
    .watches =
        (const struct pt_watch[]){
            {"numba", "<module>", 0, on_import, true},
            {EVENT_MODULE, "start_event", 2, on_start, true},
            {EVENT_MODULE, "end_event", 3, on_end, true},
            {0},
        },
};
