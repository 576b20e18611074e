#include "viewer/report/diff.h"

#include "viewer/base/memory.h"
#include "viewer/output/units.h"

#include <math.h>
#include <sys/param.h>

#define FAILURES_LISTED 10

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

static void say_growth(const struct pt_gate *gate, const char *subject,
                       const struct pt_compared *row)
{
    enum pt_measure measure = gate->measure;
    struct pt_shown (*show)(uint64_t) =
        measure == PT_MEASURE_CALLS ? pt_show_count : pt_show_duration;
    pt_say("%s: %s%s grew from %s to %s, by more than %g%%", subject, pt_measure_name(measure),
           measure == PT_MEASURE_CALLS ? "" : " time", show(row->figures[PT_BEFORE][measure]).text,
           show(row->figures[PT_AFTER][measure]).text, 100 * gate->limit);
}

static enum pt_exit apply_gate(FILE *out, struct pt_diff *diff)
{
    struct pt_comparison *comparison = &diff->comparison;
    size_t failures = 0;
    fflush(out); /* so that a log has the verdict after the table */
    if (!comparison->whole.ran[PT_BEFORE] || !comparison->whole.ran[PT_AFTER]) {
        pt_say("--fail-above has nothing to compare: the %s run has no calls here",
               comparison->whole.ran[PT_BEFORE] ? "later" : "earlier");
        return PT_EXIT_FAILED;
    }
    if (pt_diff_trips(diff, &comparison->whole))
        say_growth(&diff->gate, "the whole run", &comparison->whole);
    sort_rows(comparison, diff->gate.measure);
    for (const struct pt_compared *row = comparison->rows;
         row < comparison->rows + comparison->count; row++)
        if (pt_diff_trips(diff, row) && failures++ < FAILURES_LISTED) {
            const char *module = row->function.module;
            char *subject = pt_format("%s%s%s", module, *module ? "." : "", row->function.name);
            say_growth(&diff->gate, subject, row);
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

/* It works on a copy, and so leaves the measured figures to the gate. */
static void print_table(FILE *out, struct pt_diff diff, enum pt_report_format format,
                        struct pt_diff_rules rules)
{
    struct pt_comparison *comparison = &diff.comparison;
    const struct pt_compared *measured = comparison->rows;
    diff.is_corrected = rules.shows_corrected;
    comparison->rows = pt_alloc(comparison->count, sizeof *comparison->rows);
    for (size_t i = 0; i < comparison->count; i++)
        comparison->rows[i] = diff.is_corrected ? pt_compared_corrected(&measured[i]) : measured[i];
    if (diff.is_corrected)
        comparison->whole = pt_compared_corrected(&comparison->whole);
    sort_rows(comparison, rules.sort);
    diff.shown = MIN(rules.top, comparison->count);
    pt_diff_print(out, &diff, format);
    free(comparison->rows);
}

enum pt_exit pt_diff_report(FILE *out, struct pt_input *before, struct pt_input *after,
                            enum pt_report_format format, struct pt_diff_rules rules)
{
    struct pt_diff diff = {
        .traces = {before->trace, after->trace},
        .measure = rules.sort == PT_MEASURE_CALLS ? PT_MEASURE_SELF : rules.sort,
        .gate = rules.gate,
    };
    compare_settings(before->trace, after->trace);
    pt_comparison_prepare(&diff.comparison, PT_BEFORE, &before->trace->functions);
    pt_comparison_prepare(&diff.comparison, PT_AFTER, &after->trace->functions);
    pt_comparison_add(&diff.comparison, PT_BEFORE, before);
    pt_comparison_add(&diff.comparison, PT_AFTER, after);
    print_table(out, diff, format, rules);
    enum pt_exit status = isfinite(rules.gate.limit) ? apply_gate(out, &diff) : PT_EXIT_DONE;
    pt_comparison_release(&diff.comparison);
    return status;
}
