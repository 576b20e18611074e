/* Records the arguments and results of the functions that PYTRACE_ARGS chooses. */
#include "agent/cpython/contents.h"
#include "agent/dispatch/coroutines.h"
#include "agent/dispatch/function_filter.h"
#include "agent/sources/arguments/choice.h"
#include "agent/sources/arguments/values.h"
#include "agent/storage/run_state.h"

static bool is_final_exit(const struct pt_call *call)
{
    return call->op == PT_OP_EXIT && call->result && !pt_call_is_suspension(call);
}

static void on_call(const struct pt_call *call)
{
    bool enters = call->op == PT_OP_CALL;
    if (!enters && !is_final_exit(call))
        return;
    const struct pt_argument_plan *plan = pt_argument_plan_of(call->code);
    if (!plan || (!enters && !plan->has_result) || pt_cursor_is_paused(pt_cursor))
        return;
    for (const struct pt_argument_field *field = plan->fields; field < plan->fields + plan->count;
         field++) {
        bool is_result = field->parameter.variable == PT_PLAN_RESULT;
        if (enters && !is_result)
            pt_argument_record(field->name, call->frame
                                                ? pt_parameter_value(call->frame, field->parameter)
                                                : NULL);
        else if (!enters && is_result)
            pt_argument_record(field->name, call->result);
    }
}

static __attribute__((noinline)) void choose(const char *list, struct pt_new_function *function)
{
    struct pt_argument_plan plan;
    /* The body of a module or a class is no function, though a pattern may match it. */
    bool is_function =
        !function->use->globals ||
        PT_FIELD(int, function->use->code, pt_py.layout.code_flags) & PT_CO_OPTIMIZED;
    if (!is_function || !pt_arguments_choose(list, function, &plan))
        return;
    /* A generator's later stretches and its result belong with its arguments. */
    pt_new_function_follow(function);
    if (!pt_new_function_keep(function))
        return;
    pt_listeners_set_light(on_call);
    if (pt_argument_plan_keep(function->use->code, &plan))
        pt_new_function_listen(function, on_call);
    else
        pt_record_lost();
}

static void on_function_seen(struct pt_new_function *function)
{
    const char *list = pt_function_filter_settings()->arguments;
    if (list)
        choose(list, function);
}

static void on_finish(void)
{
    const char *list = pt_function_filter_settings()->arguments;
    if (list && pt_run_state_is_ours())
        pt_arguments_report_unmatched(list);
}

const struct pt_source pt_source_arguments = {
    .on_function_seen = on_function_seen,
    .on_finish = on_finish,
};
