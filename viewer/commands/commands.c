#include "viewer/commands/command.h"

static const struct pt_command *const commands[] = {
    &pt_run_command,   &pt_summary_command, &pt_calls_command, &pt_tree_command,
    &pt_waits_command, &pt_diff_command,    &pt_view_command,  &pt_convert_command,
    &pt_lines_command, &pt_memory_command,  &pt_numba_command, &pt_events_command,
    &pt_info_command,  &pt_check_command,   &pt_pause_command, &pt_resume_command,
};

const struct pt_command *pt_command_at(size_t index)
{
    if (index >= sizeof commands / sizeof *commands)
        return NULL;
    if (commands[index]->prepare)
        commands[index]->prepare();
    return commands[index];
}
