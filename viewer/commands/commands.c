#include "viewer/commands/command.h"

#pragma weak pt_tree_command
#pragma weak pt_diff_command
#pragma weak pt_view_command
#pragma weak pt_lines_command
#pragma weak pt_memory_command
#pragma weak pt_numba_command
#pragma weak pt_events_command
#pragma weak pt_pause_command
#pragma weak pt_resume_command
static const struct pt_command *const commands[] = {
    &pt_run_command,
    &pt_summary_command,
    &pt_tree_command,
    &pt_diff_command,
    &pt_view_command,
    &pt_convert_command,
    &pt_lines_command,
    &pt_memory_command,
    &pt_numba_command,
    &pt_events_command,
    &pt_info_command,
    &pt_check_command,
    &pt_pause_command,
    &pt_resume_command,
};

const struct pt_command *pt_command_at(size_t index)
{
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (commands[i] && !index--) {
            if (commands[i]->prepare)
                commands[i]->prepare();
            return commands[i];
        }
    return NULL;
}
