#include "viewer/report/diff.h"
#include "viewer/base/memory.h"
#include "viewer/base/order.h"
#include "viewer/commands/reading.h"
#include "viewer/output/units.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#define FAILURES_LISTED 10

static struct arguments {
    int format, sort, gate;
    uint64_t top;
    double limit, noise;
    struct pt_reading reading;
} arguments = {.gate = PT_MEASURE_TOTAL, .top = PT_TOP_UNSET, .limit = INFINITY, .noise = 0.02};

static const char *measure_name(size_t index)
{
    static const char *const names[] = {[PT_MEASURE_SELF] = "self",
                                        [PT_MEASURE_TOTAL] = "total",
                                        [PT_MEASURE_CALLS] = "calls",
                                        NULL};
    return names[index];
}

static const struct pt_option options[] = {
    {"sort", 's', "KEY", "the largest change in this comes first (self)", pt_parse_choice,
     offsetof(struct arguments, sort), .choice = measure_name},
    {"top", 'n', "N", "only the first N rows (30 in text, else all; 0 for all)", pt_parse_count,
     offsetof(struct arguments, top), PT_ACCEPTS_COUNT},
    {"fail-above", 0, "PERCENT", "exit with 4 if the whole run, or a function, grew by more",
     pt_parse_percent, offsetof(struct arguments, limit), PT_ACCEPTS_PERCENT},
    {"gate", 0, "KEY", "what --fail-above looks at (total)", pt_parse_choice,
     offsetof(struct arguments, gate), .choice = measure_name},
    {"noise", 0, "PERCENT",
     "--fail-above ignores a function that grew by less than this share of the whole run (2%)",
     pt_parse_percent, offsetof(struct arguments, noise), PT_ACCEPTS_PERCENT},
    {0},
};

static uint64_t magnitude(const struct pt_compared *row, enum pt_measure measure)
{
    int64_t shift = pt_compared_shift(row, measure);
    return shift < 0 ? -(uint64_t)shift : (uint64_t)shift;
}

static int compare_rows(const void *left, const void *right, void *measure)
{
    const struct pt_compared *a = left, *b = right;
    int order = PT_COMPARE(magnitude(b, *(int *)measure), magnitude(a, *(int *)measure));
    if (!order)
        order = strcmp(a->function.name, b->function.name);
    if (!order)
        order = strcmp(a->function.module, b->function.module);
    if (!order)
        order = PT_COMPARE(a->function.line, b->function.line);
    return order ? order : PT_COMPARE(a->function.kind, b->function.kind);
}

static void sort_rows(struct pt_comparison *comparison, int measure)
{
    if (comparison->count)
        qsort_r(comparison->rows, comparison->count, sizeof *comparison->rows, compare_rows,
                &measure);
}

static void warn_if_unlike(const char *name, const char *before, const char *after)
{
    before = before && *before ? before : "unset";
    after = after && *after ? after : "unset";
    /* The cost of an event is a measurement, which no two runs share. */
    if (strcmp(before, after) != 0 && strcmp(name, "event_cost_ns") != 0)
        pt_say("the runs' settings differ: %s was %s, and is now %s", name, before, after);
}

static void compare_settings(const struct pt_trace *before, const struct pt_trace *after)
{
    for (size_t i = 0; i < before->setting_count; i++)
        warn_if_unlike(before->settings[i].name, before->settings[i].value,
                       pt_trace_setting(after, before->settings[i].name));
    for (size_t i = 0; i < after->setting_count; i++)
        if (!pt_trace_setting(before, after->settings[i].name))
            warn_if_unlike(after->settings[i].name, NULL, after->settings[i].value);
    warn_if_unlike("Python", before->processes[0].identity->python,
                   after->processes[0].identity->python);
}

static void say_growth(const char *subject, const struct pt_compared *row)
{
    enum pt_measure measure = arguments.gate;
    struct pt_shown (*show)(uint64_t) =
        measure == PT_MEASURE_CALLS ? pt_show_count : pt_show_duration;
    pt_say("%s: %s%s grew from %s to %s, by more than %g%%", subject, measure_name(measure),
           measure == PT_MEASURE_CALLS ? "" : " time", show(row->figures[PT_BEFORE][measure]).text,
           show(row->figures[PT_AFTER][measure]).text, 100 * arguments.limit);
}

static enum pt_exit apply_gate(struct pt_diff *diff)
{
    struct pt_comparison *comparison = &diff->comparison;
    size_t failures = 0;
    fflush(stdout); /* so that a log has the verdict after the table */
    if (!comparison->whole.ran[PT_BEFORE] || !comparison->whole.ran[PT_AFTER]) {
        pt_say("--fail-above has nothing to compare: the %s run has no calls here",
               comparison->whole.ran[PT_BEFORE] ? "later" : "earlier");
        return PT_EXIT_FAILED;
    }
    if (pt_diff_trips(diff, &comparison->whole))
        say_growth("the whole run", &comparison->whole);
    sort_rows(comparison, arguments.gate);
    for (const struct pt_compared *row = comparison->rows;
         row < comparison->rows + comparison->count; row++)
        if (pt_diff_trips(diff, row) && failures++ < FAILURES_LISTED) {
            const char *module = row->function.module;
            char *subject = pt_format("%s%s%s", module, *module ? "." : "", row->function.name);
            say_growth(subject, row);
            free(subject);
        }
    if (failures > FAILURES_LISTED)
        pt_say("and %s",
               pt_show_counted(failures - FAILURES_LISTED, "more function", "more functions").text);
    if (pt_diff_fails(diff))
        return PT_EXIT_GATE;
    if (!diff->traces[PT_BEFORE]->truncated && !diff->traces[PT_AFTER]->truncated)
        return PT_EXIT_DONE;
    pt_say("--fail-above can't pass: events are missing from the %s run",
           diff->traces[PT_BEFORE]->truncated ? "earlier" : "later");
    return PT_EXIT_FAILED;
}

static enum pt_exit compare(struct pt_input *before, struct pt_input *after)
{
    struct pt_diff diff = {
        .traces = {before->trace, after->trace},
        .measure = arguments.sort == PT_MEASURE_TOTAL ? PT_MEASURE_TOTAL : PT_MEASURE_SELF,
        .gate = {arguments.limit, arguments.noise, arguments.gate},
    };
    compare_settings(before->trace, after->trace);
    pt_comparison_prepare(&diff.comparison, PT_BEFORE, &before->trace->functions);
    pt_comparison_prepare(&diff.comparison, PT_AFTER, &after->trace->functions);
    pt_comparison_add(&diff.comparison, PT_BEFORE, before);
    pt_comparison_add(&diff.comparison, PT_AFTER, after);
    sort_rows(&diff.comparison, arguments.sort);
    diff.shown = MIN(pt_reading_top(arguments.top, arguments.format), diff.comparison.count);
    pt_diff_print(&diff, arguments.format);
    enum pt_exit status = isfinite(arguments.limit) ? apply_gate(&diff) : PT_EXIT_DONE;
    pt_comparison_release(&diff.comparison);
    return status;
}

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
    if (status == PT_EXIT_DONE)
        status = pt_trace_close(after.input.trace, compare(&before.input, &after.input));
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
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = show_diff,
};
