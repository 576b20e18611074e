#include "viewer/replay/replay.h"

#include "viewer/output/units.h"
#include "viewer/replay/player.h"

static void say_nothing_matches(struct pt_input *input)
{
    if (input->reported_no_match || !pt_selection_is_partial(&input->selection))
        return;
    pt_say("the selection matches nothing; the trace lasts %s, and 'pytrace info' lists its "
           "processes and threads",
           pt_show_duration(input->trace->duration_ns).text);
    input->reported_no_match = true;
}

void pt_replay(struct pt_input *input, struct pt_sink *sink)
{
    pt_replay_with(input, sink, 0);
}

void pt_replay_with(struct pt_input *input, struct pt_sink *sink, unsigned options)
{
    struct pt_plan plan = pt_plan_make(input, options);
    bool matched = false;
    if (plan.thread_count) {
        struct pt_player *player = pt_player_new(&plan, sink);
        pt_player_play(player, 0, plan.thread_count, input->jobs);
        matched = pt_player_finish(player);
        pt_progress_clear();
    }
    if (!matched)
        say_nothing_matches(input);
    pt_plan_release(&plan);
}
