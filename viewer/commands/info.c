#include "viewer/report/info.h"
#include "viewer/commands/reading.h"

static struct {
    int format;
    struct pt_reading reading;
} arguments;

static enum pt_exit show_info(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    pt_info_report(stdout, input->trace, arguments.format);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_info_command = {
    .name = "info",
    .summary = "list a trace's processes, threads, size and losses",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Lists a trace's processes and threads, its size, and what was lost. It decodes\n"
        "no events, so it is quick; 'pytrace check' reads them all.",
    .examples = "pytrace info\n"
                "pytrace info --format json --run all my-trace",
    .options = (const struct pt_option_group[]){{"Options", pt_format_options, &arguments.format},
                                                {NULL, pt_reading_options, &arguments.reading},
                                                {0}},
    .run = show_info,
};
