#include "viewer/report/diff.h"
#include "viewer/base/memory.h"
#include "viewer/commands/reading.h"

#include <math.h>
#include <stdio.h>

static struct arguments {
    int format, sort, gate;
    uint64_t top;
    double limit, noise;
    struct pt_reading reading;
} arguments = {.gate = PT_MEASURE_TOTAL, .top = PT_TOP_UNSET, .limit = INFINITY, .noise = 0.02};

static const struct pt_option options[] = {
    {"sort", 's', "KEY", "the largest change in this comes first (self)", pt_parse_choice,
     offsetof(struct arguments, sort), .choice = pt_measure_name},
    {"top", 'n', "N", "only the first N rows (30 in text, else all; 0 for all)", pt_parse_count,
     offsetof(struct arguments, top), PT_ACCEPTS_COUNT},
    {"fail-above", 0, "PERCENT", "exit with 4 if the whole run, or a function, grew by more",
     pt_parse_percent, offsetof(struct arguments, limit), PT_ACCEPTS_PERCENT},
    {"gate", 0, "KEY", "what --fail-above looks at (total)", pt_parse_choice,
     offsetof(struct arguments, gate), .choice = pt_measure_name},
    {"noise", 0, "PERCENT",
     "--fail-above ignores a function that grew by less than this share of the whole run (2%)",
     pt_parse_percent, offsetof(struct arguments, noise), PT_ACCEPTS_PERCENT},
    {0},
};

/* `run` may name each side's run, with a comma between them. */
static enum pt_exit open_side(struct pt_reading *reading, enum pt_side side, char *path)
{
    const char *comma = reading->run ? strchr(reading->run, ',') : NULL;
    char *first = comma ? pt_format("%.*s", (int)(comma - reading->run), reading->run) : NULL;
    if (comma)
        reading->run = side == PT_BEFORE ? first : comma + 1;
    enum pt_exit status = pt_reading_open(reading, (char *[]){path, NULL});
    reading->run = NULL;
    free(first);
    return status;
}

/* False means that it has said which option needs a figure that the trace lacks. */
static bool has_needed_figures(const struct pt_reading *reading)
{
    if (pt_measure_needs_waits(arguments.sort))
        return pt_reading_require_waits(reading, "--sort", pt_measure_name((size_t)arguments.sort));
    return !pt_measure_needs_waits(arguments.gate) ||
           pt_reading_require_waits(reading, "--gate", pt_measure_name((size_t)arguments.gate));
}

static enum pt_exit show_diff(char **paths)
{
    if (!paths[0] || !paths[1] || paths[2]) {
        pt_say("diff needs two traces, the earlier first, as in 'pytrace diff before after'");
        return PT_EXIT_USAGE;
    }
    struct pt_reading before = arguments.reading, after = arguments.reading;
    enum pt_exit status = open_side(&before, PT_BEFORE, paths[0]);
    if (status != PT_EXIT_DONE)
        return status;
    status = open_side(&after, PT_AFTER, paths[1]);
    struct pt_diff_rules rules = {arguments.sort,
                                  pt_reading_top(arguments.top, arguments.format),
                                  {arguments.limit, arguments.noise, arguments.gate}};
    if (status == PT_EXIT_DONE) {
        rules.shows_corrected = pt_reading_corrects(&before, arguments.format) &&
                                pt_reading_corrects(&after, arguments.format);
        status = has_needed_figures(&before) && has_needed_figures(&after)
                     ? pt_diff_report(stdout, &before.input, &after.input, arguments.format, rules)
                     : PT_EXIT_FAILED;
        status = pt_trace_close(after.input.trace, status);
    }
    return pt_trace_close(before.input.trace, status);
}

const struct pt_command pt_diff_command = {
    .name = "diff",
    .summary = "show what became slower or faster between two runs",
    .usage = "[OPTIONS] BEFORE AFTER",
    .description =
        "Compares two traces, function by function. Functions are matched by module and\n"
        "qualified name, so paths and lines may move. The selection applies to both.\n"
        "'--run OLD,NEW' chooses a run for each.",
    .examples = "pytrace diff old-trace new-trace\n"
                "pytrace diff --include @app --fail-above 10% old-trace new-trace",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                {NULL, pt_raw_options, &arguments.reading},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = show_diff,
};
