#include "agent/hooks/hooks.h"

#include "agent/cpython/frame.h"
#include "agent/dispatch/open_frames.h"
#include "agent/dispatch/unseen_frames.h"
#include "agent/hooks/deep_calls.h"
#include "agent/hooks/frame_eval.h"
#include "agent/hooks/legacy_tracers.h"
#include "agent/hooks/line_events.h"
#include "agent/hooks/monitoring.h"
#include "agent/record/spans.h"

bool pt_hooks_install(const struct pt_config *config, bool main_interpreter)
{
    if (pt_py.layout.hook != PT_HOOK_MONITORING)
        return pt_frame_eval_install(main_interpreter, config->starts_late);
    if (!pt_monitoring_open(config->settings.tool_id, main_interpreter, config->starts_late))
        return false;
    pt_line_events_register(main_interpreter && config->starts_late);
    return pt_monitoring_report_calls();
}

void pt_hooks_remove(void)
{
    if (pt_py.layout.hook != PT_HOOK_MONITORING) {
        pt_frame_eval_remove();
        return;
    }
    pt_line_events_detach_all();
    pt_monitoring_remove();
}

void pt_hooks_report_loss(void)
{
    pt_frame_eval_report_loss();
}

void pt_hooks_switch_stack(uint64_t origin_id, uint64_t target_id)
{
    bool begun = pt_frame_objects_begin();
    if (pt_unseen_frames_are_tracked())
        pt_unseen_frames_meet_stack(origin_id, target_id);
    pt_spans_leave_stack();
    pt_open_frames_switch(target_id);
    pt_spans_enter_stack(target_id);
    pt_frame_objects_end(begun);
    pt_deep_calls_switch(target_id);
    pt_legacy_tracers_refresh();
}
