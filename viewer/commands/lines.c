#include "viewer/report/lines.h"
#include "viewer/commands/reading.h"

static struct arguments {
    int format, grouping;
    struct pt_reading reading;
} arguments;

static const struct pt_option options[] = {
    {"by", 0, "GROUP", "a function has a table for each", pt_parse_choice,
     offsetof(struct arguments, grouping), .choice = pt_tracked_grouping_name},
    {0},
};

static enum pt_exit report_lines(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    input->corrects_times = pt_reading_corrects(&arguments.reading, arguments.format);
    pt_lines_report(stdout, input, arguments.format, arguments.grouping);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_lines_command = {
    .name = "lines",
    .summary = "show the time of each line, beside its source",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Shows each line's hits and time, as line_profiler does. A line's time includes\n"
        "its callees, except for recursive calls. Record with PYTRACE_LINES=PATTERNS.",
    .examples = "pytrace lines\n"
                "pytrace lines --include 'parse*' --thread MainThread\n"
                "pytrace lines --format csv > lines.csv",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                {NULL, pt_raw_options, &arguments.reading},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = report_lines,
};
