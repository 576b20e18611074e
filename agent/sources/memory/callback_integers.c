/* To call a sys.monitoring callback, the interpreter makes an integer of the offset or line. Above
 * 256 that is an allocation, which the untraced program would not make. It has been recorded by
 * the time that it can be recognized, so it is withdrawn. From 3.14 a free list supplies it. */
#include "agent/cpython/api.h"
#include "agent/session/config.h"
#include "agent/sources/memory/memory.h"

/* The bits of sys.monitoring.events in 3.12 and 3.13. */
#define EVENT_COUNT 17
#define JUMP_EVENT (1 << 7)

typedef PyObject *callback(PyObject *self, PyObject *const *arguments, size_t count,
                           PyObject *keywords);

static PyObject *(*self_of)(PyObject *builtin);

/* The calling thread's last event, or the one before `skipped` more allocations, if it is still in
 * the buffer and allocates this address; else NULL. */
static uint64_t *find_recent(uint64_t address, unsigned skipped)
{
    const struct pt_cursor *cursor = pt_cursor;
    uint32_t count = (uint32_t)cursor->state;
    if (count <= skipped)
        return NULL;
    uint64_t *words = cursor->slot->words, *event = &words[count - 1 - skipped];
    uint32_t tag = (uint32_t)*event;
    if (pt_tag_op(tag) != PT_OP_EXTENDED || pt_tag_type(tag) != PT_EVENT_ALLOCATE)
        return NULL;
    /* Payload fills the slot from its end down. */
    size_t last_word = PT_LIVE_SLOT_WORDS - cursor->payload_count + 2 * (size_t)skipped;
    return words[last_word + 1] == address ? event : NULL;
}

static bool withdraw(PyObject *integer, unsigned skipped)
{
    uint64_t *event = find_recent((uintptr_t)integer, skipped);
    if (event) {
        *event = (*event & ~(uint64_t)UINT32_MAX) | pt_tag_extended(PT_EVENT_WITHDRAWN, 2, 0);
        pt_memory_add_own((uintptr_t)integer);
    }
    return event;
}

static PyObject *pass_on(PyObject *wrapper, PyObject *const *arguments, size_t count,
                         PyObject *keywords)
{
    PyObject *next = self_of(wrapper);
    return PT_FIELD(callback *, next, pt_py.layout.builtin_vectorcall)(next, arguments, count,
                                                                       keywords);
}

static PyObject *on_event(PyObject *self, PyObject *const *arguments, size_t count,
                          PyObject *keywords)
{
    if (count << 1 >> 1 >= 2)
        withdraw(arguments[1], 0);
    return pass_on(self, arguments, count, keywords);
}

/* The target's integer is made before the source's. */
static PyObject *on_jump(PyObject *self, PyObject *const *arguments, size_t count,
                         PyObject *keywords)
{
    if (count << 1 >> 1 >= 3)
        withdraw(arguments[2], withdraw(arguments[1], 0));
    return pass_on(self, arguments, count, keywords);
}

static PyObject *call_plainly(PyObject *next, PyObject *const *arguments, ssize_t count)
{
    return PT_FIELD(callback *, next, pt_py.layout.builtin_vectorcall)(next, arguments,
                                                                       (size_t)count, NULL);
}

/* A new reference to the callback that was there, or NULL. */
static PyObject *exchange_callback(PyObject *monitoring, int event, PyObject *replacement)
{
    return pt_py.PyObject_CallMethod(monitoring, "register_callback", "iiO",
                                     pt_config.settings.tool_id, event, replacement);
}

static void wrap_callback(PyObject *monitoring, int event)
{
    static const struct pt_method_def method = {"pytrace", call_plainly, PT_METH_FASTCALL};
    PyObject *next = exchange_callback(monitoring, event, pt_py._Py_NoneStruct), *wrapper = NULL;
    if (next && pt_type_of(next) == pt_py.PyCFunction_Type &&
        PT_FIELD(callback *, next, pt_py.layout.builtin_vectorcall))
        wrapper = pt_py.PyCFunction_NewEx(&method, next, NULL);
    pt_py.PyErr_Clear();
    if (wrapper)
        PT_FIELD(callback *, wrapper, pt_py.layout.builtin_vectorcall) =
            event == JUMP_EVENT ? on_jump : on_event;
    if (next)
        pt_python_succeeded(exchange_callback(monitoring, event, wrapper ? wrapper : next));
    pt_py.Py_DecRef(wrapper);
    pt_py.Py_DecRef(next);
}

void pt_memory_wrap_callbacks(void)
{
    if (pt_py.layout.hook != PT_HOOK_MONITORING || pt_py.layout.minor >= 14 ||
        !(pt_config.settings.sources & PT_SOURCE_BIT(calls)))
        return;
    PyObject *monitoring = pt_py.PySys_GetObject("monitoring");
    self_of = pt_python_symbol("PyCFunction_GetSelf");
    for (int bit = 0; monitoring && self_of && bit < EVENT_COUNT; bit++)
        wrap_callback(monitoring, 1 << bit);
}
