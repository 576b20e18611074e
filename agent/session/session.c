#include "agent/session/session.h"

#include "agent/cpython/own_work.h"
#include "agent/dispatch/calls.h"
#include "agent/dispatch/function_filter.h"
#include "agent/dispatch/throttle.h"
#include "agent/hooks/event_cost.h"
#include "agent/hooks/frame_eval.h"
#include "agent/hooks/monitoring.h"
#include "agent/os/message.h"
#include "agent/record/span_thread.h"
#include "agent/session/config.h"
#include "agent/sources/sources.h"

#include <stdlib.h>

#define PREPARED_KEY "pytrace.prepared"
#define CANNOT_HOOK "cannot hook this interpreter's calls (from 3.12, try another PYTRACE_TOOL_ID)"

static atomic_bool main_is_traced;

static bool install_call_hook(bool main_interpreter)
{
    if (pt_py.layout.hook == PT_HOOK_MONITORING)
        return pt_monitoring_install(main_interpreter);
    return pt_frame_eval_install(main_interpreter);
}

/* Once for each initialization of Python, however many recordings it has. */
static bool prepare_main(void)
{
    PyObject *state = pt_py.PyInterpreterState_GetDict(pt_py.PyInterpreterState_Main());
    bool prepared =
        state && (pt_py.PyDict_GetItemString(state, PREPARED_KEY) ||
                  (pt_code_prepare(true) &&
                   !pt_py.PyDict_SetItemString(state, PREPARED_KEY, pt_py._Py_NoneStruct)));
    pt_py.PyErr_Clear();
    if (!prepared)
        pt_message("this build of Python %s has an unknown layout" PT_UNTRACED, pt_config.python);
    return prepared;
}

static bool hook_main(void)
{
    struct pt_cost_probe probe;
    pt_throttle_start(pt_recorder_get()->generation);
    /* Later on, the program's own profilers would see the probe's calls. */
    if (!pt_config.starts_late)
        pt_cost_begin(&probe);
    main_is_traced = install_call_hook(true);
    if (!pt_config.starts_late)
        pt_cost_finish(&probe, main_is_traced);
    if (main_is_traced)
        pt_sources_start(true);
    else
        pt_record_note(PT_NOTE_LOSS, CANNOT_HOOK PT_UNTRACED);
    return main_is_traced;
}

void pt_install(bool main_interpreter)
{
    pt_own_work_depth++;
    if (main_interpreter) {
        main_is_traced = false;
        if (prepare_main() && pt_recorder_get())
            hook_main();
    } else if (main_is_traced && pt_code_prepare(false) && install_call_hook(false)) {
        pt_sources_start(false);
    } else if (main_is_traced) {
        pt_record_note(PT_NOTE_LOSS, "calls are missing: cannot hook a subinterpreter");
    }
    pt_own_work_depth--;
}

static void report_gaps(void)
{
    pt_frame_eval_report_loss();
    pt_function_filter_report_unmatched();
}

enum pt_install_result pt_install_late(void)
{
    if (!prepare_main())
        return PT_INSTALL_CANNOT_HOOK;
    pt_clock_init();
    if (!pt_recorder_start(&pt_config))
        return PT_INSTALL_CANNOT_WRITE;
    pt_install_finish_at_exit();
    pt_own_work_depth++;
    bool hooked = hook_main();
    pt_own_work_depth--;
    if (hooked)
        pt_spans_enable();
    else
        pt_recorder_stop();
    return hooked ? PT_INSTALLED : PT_INSTALL_CANNOT_HOOK;
}

void pt_install_remove(void)
{
    main_is_traced = false;
    pt_own_work_depth++;
    report_gaps();
    pt_spans_disable();
    pt_sources_stop();
    if (pt_py.layout.hook == PT_HOOK_MONITORING)
        pt_monitoring_remove();
    else
        pt_frame_eval_remove();
    pt_recorder_stop();
    pt_own_work_depth--;
}

bool pt_install_is_active(void)
{
    return main_is_traced;
}

void pt_install_finish(void)
{
    if (main_is_traced)
        report_gaps();
    pt_recorder_finish();
}

static void on_process_exit(int status, void *unused)
{
    (void)status, (void)unused;
    pt_install_finish();
}

void pt_install_finish_at_exit(void)
{
    /* Unlike a destructor or atexit, this runs after those of other libraries, which may still call
     * Python. */
    static atomic_flag is_registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_registered))
        on_exit(on_process_exit, NULL);
}
