#include "viewer/report/diff_table.h"

#include "viewer/output/units.h"
#include "viewer/replay/cost_model.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/corrected.h"
#include "viewer/report/functions.h"

#include <math.h>
#include <stdio.h>

/* Each measure has a column for before, one for after and one for the change. */
#define MEASURE_COLUMNS 3

enum column {
    SELF = PT_FUNCTION_COLUMN_COUNT,
    TOTAL = SELF + MEASURE_COLUMNS,
    CALLS = TOTAL + MEASURE_COLUMNS,
    STATUS = CALLS + MEASURE_COLUMNS,
    MUTED,
    TRIPS,
    CORRECTED_SELF,
    CORRECTED_TOTAL = CORRECTED_SELF + MEASURE_COLUMNS,
    SHIFT = CORRECTED_TOTAL + MEASURE_COLUMNS,
    SHOWN_CHANGE,
    SHOWN_BEFORE,
    SHOWN_AFTER,
    SHOWN_CALLS,
    SHOWN_CALLS_CHANGE,
    SHOWN_NAME,
    PLACE,
    COLUMN_COUNT
};

static const struct pt_column columns[COLUMN_COUNT] = {
    PT_FUNCTION_COLUMNS,
    [SELF] = {"before_self_ns", NULL, PT_COLUMN_DURATION},
    {"after_self_ns", NULL, PT_COLUMN_DURATION},
    {"self_change", NULL, PT_COLUMN_CHANGE},
    [TOTAL] = {"before_total_ns", NULL, PT_COLUMN_DURATION},
    {"after_total_ns", NULL, PT_COLUMN_DURATION},
    {"total_change", NULL, PT_COLUMN_CHANGE},
    [CALLS] = {"before_calls", NULL, PT_COLUMN_COUNT},
    {"after_calls", NULL, PT_COLUMN_COUNT},
    {"calls_change", NULL, PT_COLUMN_CHANGE},
    [STATUS] = {"status", NULL, PT_COLUMN_TEXT},
    [MUTED] = {"muted", NULL, PT_COLUMN_BOOL},
    [TRIPS] = {"failed", NULL, PT_COLUMN_BOOL},
    [CORRECTED_SELF] = {"before_corrected_self_ns", NULL, PT_COLUMN_DURATION},
    {"after_corrected_self_ns", NULL, PT_COLUMN_DURATION},
    {"corrected_self_change", NULL, PT_COLUMN_CHANGE},
    [CORRECTED_TOTAL] = {"before_corrected_total_ns", NULL, PT_COLUMN_DURATION},
    {"after_corrected_total_ns", NULL, PT_COLUMN_DURATION},
    {"corrected_total_change", NULL, PT_COLUMN_CHANGE},
    [SHIFT] = {NULL, "change", PT_COLUMN_SHIFT, .style = PT_BOLD},
    [SHOWN_CHANGE] = {NULL, "change%", PT_COLUMN_CHANGE},
    [SHOWN_BEFORE] = {NULL, "before", PT_COLUMN_DURATION, 2},
    [SHOWN_AFTER] = {NULL, "after", PT_COLUMN_DURATION, 3},
    [SHOWN_CALLS] = {NULL, "calls", PT_COLUMN_COUNT, 1},
    [SHOWN_CALLS_CHANGE] = {NULL, "calls%", PT_COLUMN_CHANGE, 1},
    [SHOWN_NAME] = {NULL, "function", PT_COLUMN_TEXT, .style = PT_ACCENT},
    [PLACE] = {NULL, "where", PT_COLUMN_PATH, 4, PT_DIM},
};

struct report {
    const struct pt_diff *diff;
    struct pt_row_label label;
};

bool pt_diff_trips(const struct pt_diff *diff, const struct pt_compared *row)
{
    const struct pt_gate *gate = &diff->gate;
    const struct pt_compared *whole = &diff->comparison.whole;
    if (!(pt_compared_change(row, gate->measure) > gate->limit))
        return false;
    return row == whole || (row->ran[PT_BEFORE] && !row->function.muted &&
                            (double)pt_compared_shift(row, gate->measure) >=
                                gate->noise * (double)whole->figures[PT_BEFORE][gate->measure]);
}

bool pt_diff_fails(const struct pt_diff *diff)
{
    bool fails = pt_diff_trips(diff, &diff->comparison.whole);
    for (size_t i = 0; i < diff->comparison.count; i++)
        fails |= pt_diff_trips(diff, &diff->comparison.rows[i]);
    return fails;
}

static void fill_corrected(const struct pt_diff *diff, const struct pt_compared *row,
                           enum pt_measure measure, struct pt_cell *triple)
{
    struct pt_compared corrected = pt_compared_corrected(row);
    for (enum pt_side side = PT_BEFORE; side <= PT_AFTER; side++)
        triple[side] = (struct pt_cell){.number = corrected.figures[side][measure],
                                        .absent = !pt_cost_is_known(diff->traces[side])};
    triple[2] = (struct pt_cell){.real = pt_compared_change(&corrected, measure),
                                 .absent = triple[0].absent || triple[1].absent};
}

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_compared *row = &report->diff->comparison.rows[index];
    pt_function_fill(&row->function, row->unfinished ? PT_MARK_UNFINISHED : 0, cells,
                     &report->label);
    for (enum pt_measure measure = 0; measure < PT_MEASURE_COUNT; measure++) {
        struct pt_cell *triple = &cells[SELF + MEASURE_COLUMNS * measure];
        triple[0].number = row->figures[PT_BEFORE][measure];
        triple[1].number = row->figures[PT_AFTER][measure];
        triple[2].real = pt_compared_change(row, measure);
    }
    cells[STATUS].text = !row->ran[PT_BEFORE] ? "added" : !row->ran[PT_AFTER] ? "removed" : "both";
    cells[MUTED].number = row->function.muted;
    cells[TRIPS].number = pt_diff_trips(report->diff, row);
    fill_corrected(report->diff, row, PT_MEASURE_SELF, &cells[CORRECTED_SELF]);
    fill_corrected(report->diff, row, PT_MEASURE_TOTAL, &cells[CORRECTED_TOTAL]);

    const struct pt_cell *shown = &cells[SELF + MEASURE_COLUMNS * report->diff->measure];
    cells[SHIFT].number = (uint64_t)pt_compared_shift(row, report->diff->measure);
    cells[SHOWN_BEFORE] =
        (struct pt_cell){.number = shown[0].number, .absent = !row->ran[PT_BEFORE]};
    cells[SHOWN_AFTER] = (struct pt_cell){.number = shown[1].number, .absent = !row->ran[PT_AFTER]};
    cells[SHOWN_CHANGE] = shown[2];
    cells[SHOWN_CALLS] =
        (struct pt_cell){.number = cells[CALLS + 1].number, .at_least = row->function.muted};
    /* Both counts of a muted function are lower bounds, so its change is unknown. */
    cells[SHOWN_CALLS_CHANGE] =
        (struct pt_cell){.real = cells[CALLS + 2].real, .absent = row->function.muted};
    cells[SHOWN_NAME].text = report->label.name;
    cells[PLACE].text = report->label.place;
}

static void print_whole(FILE *out, const struct pt_compared *whole, enum pt_measure measure,
                        const char *title, struct pt_shown (*show)(uint64_t))
{
    double change = pt_compared_change(whole, measure);
    fprintf(out, "%s %s before, %s after", title, show(whole->figures[PT_BEFORE][measure]).text,
            show(whole->figures[PT_AFTER][measure]).text);
    if (isfinite(change))
        fprintf(out, " (%+.1f%%)", 100 * change);
    fputs(".\n", out);
}

static void print_text(FILE *out, const struct pt_table *table, const struct report *report)
{
    const struct pt_diff *diff = report->diff;
    if (!diff->shown) {
        fputs("No calls.\n", out);
        return;
    }
    pt_table_print_text(out, table);
    fprintf(out, "\n%s time of %s", diff->measure == PT_MEASURE_TOTAL ? "Total" : "Self",
            pt_show_counted(diff->comparison.count, "function", "functions").text);
    if (diff->shown < diff->comparison.count)
        fprintf(out, " (%zu shown; --top 0 shows all)", diff->shown);
    fputs(".\n", out);
    print_whole(out, &diff->comparison.whole, PT_MEASURE_SELF, "Time: ", pt_show_duration);
    print_whole(out, &diff->comparison.whole, PT_MEASURE_CALLS, "Calls:", pt_show_count);
    pt_corrected_explain(out, diff->is_corrected);
    pt_marks_explain(out, report->label.marks,
                     diff->traces[diff->traces[PT_BEFORE]->truncated ? PT_BEFORE : PT_AFTER]);
}

static void print_side_json(const struct pt_diff *diff, enum pt_side side, struct pt_json *json)
{
    const uint64_t *figures = diff->comparison.whole.figures[side];
    pt_json_begin(json, side == PT_BEFORE ? "before" : "after", '{');
    pt_json_text(json, "run", diff->traces[side]->run);
    pt_json_count(json, "total_ns", figures[PT_MEASURE_TOTAL]);
    pt_corrected_print_json(
        json, "corrected_total_ns", diff->traces[side], figures[PT_MEASURE_TOTAL],
        figures[PT_MEASURE_TOTAL] - diff->comparison.whole.corrected[side][PT_MEASURE_TOTAL]);
    pt_json_count(json, "calls", figures[PT_MEASURE_CALLS]);
    pt_common_keys_print(diff->traces[side], json);
    pt_json_end(json, '}');
}

void pt_diff_print(FILE *out, const struct pt_diff *diff, enum pt_report_format format)
{
    struct report report = {diff};
    struct pt_table table = {columns, COLUMN_COUNT, diff->shown, fill_row, &report};
    struct pt_json json = {out};
    if (format == PT_REPORT_TEXT) {
        print_text(out, &table, &report);
    } else if (format == PT_REPORT_CSV) {
        pt_table_print_csv(out, &table);
    } else {
        pt_json_begin(&json, NULL, '{');
        print_side_json(diff, PT_BEFORE, &json);
        print_side_json(diff, PT_AFTER, &json);
        pt_json_bool(&json, "failed", pt_diff_fails(diff));
        pt_table_print_json(&table, &json, "functions");
        pt_json_end(&json, '}');
    }
    pt_row_label_release(&report.label);
}
