#include "viewer/report/waits.h"
#include "viewer/commands/reading.h"

#define TARGETS_UNSET UINT64_MAX

static struct arguments {
    int format, grouping, order;
    uint64_t top, targets;
    bool lists_idle;
    struct pt_reading reading;
} arguments = {.top = PT_TOP_UNSET, .targets = TARGETS_UNSET};

static const char *order_name(size_t index)
{
    static const char *const names[] = {[PT_WAITS_BY_TOTAL] = "total",
                                        [PT_WAITS_BY_MAX] = "max",
                                        [PT_WAITS_BY_COUNT] = "count",
                                        NULL};
    return names[index];
}

static const char *grouping_name(size_t index)
{
    return index < PT_BY_TASK ? pt_grouping_name(index) : NULL;
}

static const struct pt_option options[] = {
    {"by", 0, "GROUP", "a function has rows for each", pt_parse_choice,
     offsetof(struct arguments, grouping), .choice = grouping_name},
    {"sort", 's', "KEY", "the order of the rows (total)", pt_parse_sort_key,
     offsetof(struct arguments, order), .choice = order_name},
    {"top", 'n', "N", "only the first N rows (30 in text, else all; 0 for all)", pt_parse_count,
     offsetof(struct arguments, top), PT_ACCEPTS_COUNT},
    {"targets", 0, "N", "rows for N targets of a function (3 in text, else all; 0 for all)",
     pt_parse_count, offsetof(struct arguments, targets), PT_ACCEPTS_COUNT},
    {"idle", 0, NULL, "in text, list idle waits too", pt_parse_flag,
     offsetof(struct arguments, lists_idle)},
    {0},
};

static enum pt_exit report_waits(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    bool is_text = arguments.format == PT_REPORT_TEXT;
    uint64_t targets = arguments.targets;
    if (targets == TARGETS_UNSET && is_text)
        targets = PT_WAIT_TARGETS_IN_TEXT;
    struct pt_waits_rules rules = {
        .grouping = arguments.grouping,
        .order = arguments.order,
        .top = pt_reading_top(arguments.top, arguments.format),
        .target_limit = targets ? targets : UINT64_MAX,
        .lists_idle = arguments.lists_idle || !is_text,
    };
    pt_waits_report(stdout, input, arguments.format, rules);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_waits_command = {
    .name = "waits",
    .summary = "show which functions were held up, and by what",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Lists the time in which threads did not run, by function and cause: a sleep, a\n"
        "lock, a socket, a file, a poll, a child process or the GIL. A wait in a library\n"
        "is charged to the function of the application that called it.",
    .examples = "pytrace waits\n"
                "pytrace waits --by thread --sort max\n"
                "pytrace waits --idle my-trace",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = report_waits,
};
