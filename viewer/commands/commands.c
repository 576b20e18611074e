#include "viewer/commands/command.h"

static const struct pt_command *const commands[] = {
    &pt_run_command,  &pt_summary_command, &pt_convert_command,
    &pt_info_command, &pt_check_command,   NULL,
};

const struct pt_command *pt_command_at(size_t index)
{
    if (commands[index] && commands[index]->prepare)
        commands[index]->prepare();
    return commands[index];
}
