#include "agent/dispatch/coroutines.h"

#include "agent/cpython/frame.h"
#include "agent/cpython/text.h"

bool pt_coroutine_code_is_followed(PyObject *code)
{
    int flags = PT_FIELD(int, code, pt_py.layout.code_flags);
    return flags & PT_CO_AWAITABLE ||
           (flags & PT_CO_RESUMABLE &&
            pt_text_equals(PT_FIELD(PyObject *, code, pt_py.layout.code_name), "__await__"));
}

/* Whether this suspension is a `yield` rather than an `await`. A plain generator always yields. An
 * asynchronous generator does both, and the interpreter wraps the values that it yields. */
static bool yields_value(const struct pt_call *call)
{
    if (!(PT_FIELD(int, call->code, pt_py.layout.code_flags) & PT_CO_ASYNC_GENERATOR))
        return !pt_coroutine_code_is_followed(call->code);
    return call->result &&
           pt_type_is_named(pt_type_of(call->result), "async_generator_wrapped_value");
}

bool pt_call_is_suspension(const struct pt_call *call)
{
    return call->op == PT_OP_EXIT &&
           PT_FIELD(int, call->code, pt_py.layout.code_flags) & PT_CO_RESUMABLE &&
           (call->is_yield || pt_frame_is_suspended(call->original_frame ?: call->frame));
}

void pt_coroutine_mark(const struct pt_call *call)
{
    const void *frame = call->original_frame ?: call->frame;
    uint64_t key = (uintptr_t)frame;
    if (call->op == PT_OP_RESUME)
        pt_record_event(PT_EVENT_RESUMES, 0, &key, 1);
    else if (pt_call_is_suspension(call))
        pt_record_event(PT_EVENT_SUSPENDS, yields_value(call) ? PT_SUSPENDS_AT_YIELD : 0, &key, 1);
}
