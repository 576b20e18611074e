#include "viewer/base/memory.h"
#include "viewer/commands/reading.h"
#include "viewer/commands/trace_arguments.h"
#include "viewer/report/single_calls.h"

/* There may be billions of calls, so no format lists them all unasked. */
#define TEXT_ROWS 10
#define DATA_ROWS 10000

static struct arguments {
    int format;
    char *patterns;
    uint64_t top;
    struct pt_reading reading;
} arguments = {.top = PT_TOP_UNSET};

static const struct pt_option options[] = {
    {"of", 0, "PATTERNS", "the functions or spans whose calls to list; it is required",
     pt_parse_patterns, offsetof(struct arguments, patterns), PT_ACCEPTS_PATTERNS},
    {"top", 'n', "N", "only the N longest (10 in text, else 10,000; 0 for all)", pt_parse_count,
     offsetof(struct arguments, top), PT_ACCEPTS_COUNT},
    {0},
};

static enum pt_exit report_calls(char **paths)
{
    if (!arguments.patterns) {
        pt_say("calls needs --of and a function's name, as in 'pytrace calls --of handle'");
        return PT_EXIT_USAGE;
    }
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    char *trace_arguments = pt_trace_arguments(paths, arguments.reading.run);
    struct pt_single_calls_rules rules = {arguments.patterns, arguments.top ?: UINT64_MAX,
                                          arguments.top != PT_TOP_UNSET, trace_arguments};
    if (!rules.is_top_chosen)
        rules.top = arguments.format == PT_REPORT_TEXT ? TEXT_ROWS : DATA_ROWS;
    pt_single_calls_report(stdout, input, arguments.format, rules);
    free(trace_arguments);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_calls_command = {
    .name = "calls",
    .summary = "list a function's slowest single calls",
    .usage = "--of PATTERNS [OPTIONS] [TRACE...]",
    .description =
        "Lists single calls, the longest first, with their arguments and any exception.\n"
        "A call lasts from its first entry to its final exit, including its awaits.\n"
        "Its id selects it in other commands, as in 'pytrace tree --call ID'. --from and\n"
        "--to choose the calls that began between them, and cut none short.",
    .examples = "pytrace calls --of get_quote --top 5\n"
                "pytrace calls --of 'do_execute*' --root checkout\n"
                "pytrace calls --of '*' --kind span --min-duration 100ms",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = report_calls,
};
