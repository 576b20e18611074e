#include "viewer/report/events.h"
#include "viewer/commands/reading.h"

static struct arguments {
    int format;
    struct pt_reading reading;
} arguments;

static enum pt_exit list_events(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    if (!pt_events_report(stdout, input, arguments.format))
        status = PT_EXIT_FAILED;
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_events_command = {
    .name = "events",
    .summary = "list each event with its caller",
    .usage = "[OPTIONS] [TRACE...]",
    .description = "Lists every call, return, line, allocation and other event, one thread after\n"
                   "another. The CSV has cpyquickhelper's columns, then pid and tid.",
    .examples = "pytrace events --from 1.5s --to 1.501s\n"
                "pytrace events --format csv > events.csv",
    .options = (const struct pt_option_group[]){{"Options", pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = list_events,
};
