/* span(), and the object that it returns. That holds only the name and the arguments, so threads
 * and tasks can share one. */
#include "agent/api/module/functions.h"
#include "agent/api/module/owners.h"
#include "agent/api/module/values.h"
#include "agent/dispatch/exceptions.h"
#include "agent/record/spans.h"

/* The fields of a span object, which follow the object's header. */
struct span {
    ssize_t count;              /* the interpreter's ob_size */
    _Atomic ssize_t open_count; /* how often it was entered and not left */
    PyObject *name, *keywords;
    PyObject *values[];
};

static struct span *span_of(PyObject *self)
{
    return (struct span *)((char *)self + pt_object_header_size());
}

static PyObject *new_reference(PyObject *object)
{
    pt_py.Py_IncRef(object);
    return object;
}

static PyObject *call_decorators(const char *name, PyObject *first, PyObject *second)
{
    PyObject *module = pt_py.PyImport_ImportModule("pytrace._decorators");
    PyObject *function = module ? pt_py.PyObject_GetAttrString(module, name) : NULL;
    PyObject *result =
        function ? pt_py.PyObject_CallFunctionObjArgs(function, first, second, NULL) : NULL;
    pt_py.Py_DecRef(function);
    pt_py.Py_DecRef(module);
    return result;
}

PyObject *pt_module_span(PyObject *module, PyObject *const *arguments, ssize_t count,
                         PyObject *keywords)
{
    struct pt_named_call call;
    if (!pt_named_call_parse(&call, "span", arguments, count, keywords))
        return NULL;
    if (pt_type_of(call.name) != pt_py.PyUnicode_Type) {
        /* A classmethod is not callable. */
        if (!keywords && (pt_module_py.PyCallable_Check(call.name) ||
                          pt_module_py.PyObject_HasAttrString(call.name, "__func__")))
            return call_decorators("decorate_bare", call.name, NULL);
        if (!pt_check_name("span", call.name))
            return NULL;
    }
    const struct pt_module_state *state = pt_module_py.PyModule_GetState(module);
    PyObject *self = pt_module_py.PyType_GenericAlloc(state->span_type, call.count);
    if (!self)
        return NULL;
    struct span *span = span_of(self);
    span->name = new_reference(call.name);
    if (keywords)
        span->keywords = new_reference(keywords);
    for (ssize_t i = 0; i < call.count; i++)
        span->values[i] = new_reference(call.values[i]);
    return self;
}

static int traverse(PyObject *self, int (*visit)(PyObject *, void *), void *context)
{
    const struct span *span = span_of(self);
    int result = span->name ? visit(span->name, context) : 0;
    for (ssize_t i = 0; i < span->count && !result; i++)
        result = span->values[i] ? visit(span->values[i], context) : 0;
    return result;
}

static void deallocate(PyObject *self)
{
    const struct span *span = span_of(self);
    PyObject *type = pt_type_of(self);
    pt_module_py.PyObject_GC_UnTrack(self);
    if (span->open_count > 0 && pt_spans_are_enabled())
        pt_spans_forget_key((uintptr_t)self);
    for (ssize_t i = 0; i < span->count; i++)
        pt_py.Py_DecRef(span->values[i]);
    pt_py.Py_DecRef(span->keywords);
    pt_py.Py_DecRef(span->name);
    pt_module_py.PyObject_GC_Del(self);
    pt_py.Py_DecRef(type);
}

static void record_opening(PyObject *self, const struct pt_values *values, enum pt_op op,
                           const struct pt_owner *owner, uint64_t call_key)
{
    struct pt_span_thread *thread = pt_span_thread_enter();
    if (!thread)
        return;
    struct pt_open_span span = {0};
    if (values->name.bytes)
        span = pt_span_thread_name_span(thread, values->name);
    span.key = (uintptr_t)self;
    span.owner = owner->frame;
    span.call_key = call_key;
    span.serial = call_key ? 0 : pt_span_thread_new_serial(thread);
    if (pt_span_open(thread, span, op, owner->helper_symbol)) {
        span_of(self)->open_count += !call_key;
        pt_values_record(thread, values);
        pt_span_settle(thread);
        pt_owner_adopt(thread, span);
    }
    pt_span_thread_leave(thread);
}

/* Returns false with an exception set. A resumption records no arguments. `call_key` is 0
 * except for the decorators, whose spans have no owner. */
static bool begin(PyObject *self, enum pt_op op, uint64_t call_key)
{
    const struct span *span = span_of(self);
    const struct pt_named_call call = {span->name, span->keywords, span->values,
                                       op == PT_OP_CALL ? span->count : 0};
    struct pt_values values = {0};
    struct pt_owner owner = {0};
    pt_marks_catch_up();
    bool recording = pt_spans_are_recorded(), copied = !recording || pt_values_copy(&values, &call);
    if (copied && recording && !call_key)
        owner = pt_owner_find();
    if (copied)
        record_opening(self, &values, op, &owner, call_key);
    pt_values_release(&values);
    return copied;
}

static PyObject *enter(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)arguments, (void)count;
    return !pt_spans_are_enabled() || begin(self, PT_OP_CALL, 0) ? new_reference(self) : NULL;
}

static PyObject *leave(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    if (pt_spans_are_enabled()) {
        bool raised = count && arguments[0] != pt_py._Py_NoneStruct;
        if (raised)
            pt_exception_note_if_type(arguments[0]);
        const struct pt_open_span span =
            pt_span_close((uintptr_t)self, raised ? PT_OP_UNWIND : PT_OP_EXIT);
        if (span.serial)
            span_of(self)->open_count--;
        pt_owner_release(span);
    }
    return pt_python_none();
}

static uint64_t key_of_call(const PyObject *call)
{
    return (uintptr_t)call | 1;
}

/* These two are for the decorators, whose spans never stay open across a yield: _begin(call,
 * resumes) and _suspend(call). `call` is any object that lasts as long as the decorated call. */
static PyObject *begin_stretch(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    if (!pt_spans_are_enabled() || count != 2)
        return pt_python_none();
    int resumes = pt_py.PyObject_IsTrue(arguments[1]);
    bool begun =
        resumes >= 0 && begin(self, resumes ? PT_OP_RESUME : PT_OP_CALL, key_of_call(arguments[0]));
    return begun ? pt_python_none() : NULL;
}

static PyObject *suspend(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    if (pt_spans_are_enabled() && count == 1)
        pt_span_suspend((uintptr_t)self, key_of_call(arguments[0]));
    return pt_python_none();
}

static PyObject *decorate(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    if (keywords || pt_py.PyTuple_Size(arguments) != 1)
        return PT_TYPE_ERROR("a span decorates one function");
    return call_decorators("decorate", self, pt_py.PyTuple_GetItem(arguments, 0));
}

static PyObject *refuse_new(PyObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)type, (void)arguments, (void)keywords;
    return PT_TYPE_ERROR("call pytrace.span() to make a span");
}

PyObject *pt_module_make_span_type(void)
{
    static const struct pt_method_def methods[] = {
        {"__enter__", enter, PT_METH_FASTCALL},
        {"__exit__", leave, PT_METH_FASTCALL},
        {"_begin", begin_stretch, PT_METH_FASTCALL},
        {"_suspend", suspend, PT_METH_FASTCALL},
        {0},
    };
    static const struct pt_slot slots[] = {
        {PT_TYPE_SLOT_CALL, decorate},           {PT_TYPE_SLOT_DEALLOC, deallocate},
        {PT_TYPE_SLOT_METHODS, (void *)methods}, {PT_TYPE_SLOT_NEW, refuse_new},
        {PT_TYPE_SLOT_TRAVERSE, traverse},       {0},
    };
    return pt_module_py.PyType_FromSpec(&(struct pt_type_spec){
        .name = "pytrace.Span",
        .basic_size = (int)(pt_object_header_size() + sizeof(struct span)),
        .item_size = sizeof(PyObject *),
        .flags = PT_TYPE_HAS_GC | PT_TYPE_HAS_VERSION_TAG,
        .slots = slots,
    });
}
