#include "viewer/analysis/call_tree/window.h"

void pt_replay_thread_window(const struct pt_input *input, const struct pt_thread *thread,
                             uint64_t from_ns, uint64_t to_ns, struct pt_sink *sink)
{
    struct pt_input window = {input->trace, .jobs = input->jobs, .reported_no_match = true};
    window.selection.only_thread = thread;
    window.selection.from = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = from_ns};
    window.selection.to = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = to_ns + 1};
    pt_replay(&window, sink);
}
