#include "agent/install.h"

#include "agent/config.h"
#include "agent/hooks/calls.h"
#include "agent/hooks/frame_eval.h"
#include "agent/hooks/monitoring.h"
#include "agent/message.h"
#include "agent/own_work.h"
#include "agent/record/recorder.h"
#include "agent/sources/sources.h"

static bool main_is_traced;

static bool install_call_hook(bool main_interpreter)
{
    if (!(pt_config.settings.sources & PT_SOURCE_CALLS))
        return true;
    if (pt_py.layout.hook == PT_HOOK_MONITORING)
        return pt_monitoring_install(main_interpreter);
    return pt_frame_eval_install(main_interpreter);
}

static void install_in_main(void)
{
    main_is_traced = false;
    if (!pt_code_prepare(true)) {
        pt_message("this build of Python %s has an unknown layout; running untraced",
                   pt_config.python);
        return;
    }
    if (!pt_recorder_get())
        return;
    pt_calls_follow_forks();
    main_is_traced = install_call_hook(true);
    if (main_is_traced)
        pt_sources_start(true);
    else
        pt_record_note(PT_NOTE_LOSS, "cannot hook this interpreter's calls; running untraced "
                                     "(from 3.12, try another PYTRACE_TOOL_ID)");
}

void pt_install(bool main_interpreter)
{
    pt_own_work_depth++;
    if (main_interpreter)
        install_in_main();
    else if (main_is_traced && pt_code_prepare(false) && install_call_hook(false))
        pt_sources_start(false);
    else if (main_is_traced)
        pt_record_note(PT_NOTE_LOSS, "calls are missing: cannot hook a subinterpreter");
    pt_own_work_depth--;
}

void pt_install_finish(void)
{
    pt_frame_eval_report_loss();
    pt_recorder_finish();
}
