#include "viewer/report/waits.h"

#include "viewer/analysis/wait_labels.h"
#include "viewer/base/memory.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/deadlocks.h"
#include "viewer/report/functions.h"
#include "viewer/report/unfinished.h"

#include <sys/param.h>

#define TEXT_WIDTH 100
/* These leave room for the function's name. */
#define DESCRIPTION_WIDTH 58
#define TARGET_WIDTH 36
#define SHORT_THREAD_WIDTH 14

enum column {
    WHAT = PT_FUNCTION_COLUMN_COUNT,
    TARGET,
    COUNT,
    TOTAL,
    MAXIMUM,
    IDLE,
    HOLDER,
    HOLDER_TID,
    HOLDER_THREAD,
    INSIDE,
    UNFINISHED,
    OTHER_TARGETS,
    LOWER_BOUND,
    RANK,
    PID,
    TID,
    THREAD,
    SHOWN_NAME,
    SHOWN_CAUSE,
    SHOWN_INSIDE,
    PLACE,
    COLUMN_COUNT
};

static const struct pt_column all_columns[COLUMN_COUNT] = {
    PT_FUNCTION_COLUMNS,
    [WHAT] = {"what", NULL, PT_COLUMN_TEXT},
    [TARGET] = {"target", NULL, PT_COLUMN_TEXT},
    [COUNT] = {"count", "count", PT_COLUMN_COUNT},
    [TOTAL] = {"total_ns", "total", PT_COLUMN_DURATION, .style = PT_BOLD},
    [MAXIMUM] = {"max_ns", "max", PT_COLUMN_DURATION, 1},
    [IDLE] = {"idle", NULL, PT_COLUMN_BOOL},
    [HOLDER] = {"holder", NULL, PT_COLUMN_TEXT},
    [HOLDER_TID] = {"holder_tid", NULL, PT_COLUMN_ID},
    [HOLDER_THREAD] = {"holder_thread", NULL, PT_COLUMN_TEXT},
    [INSIDE] = {"inside", NULL, PT_COLUMN_TEXT},
    [UNFINISHED] = {"unfinished", NULL, PT_COLUMN_COUNT},
    [OTHER_TARGETS] = {"other_targets", NULL, PT_COLUMN_BOOL},
    [LOWER_BOUND] = {"lower_bound", NULL, PT_COLUMN_BOOL},
    [RANK] = {"rank", "rank", PT_COLUMN_ID},
    [PID] = {"pid", "pid", PT_COLUMN_ID},
    [TID] = {"tid", NULL, PT_COLUMN_ID},
    [THREAD] = {"thread", "thread", PT_COLUMN_TEXT},
    [SHOWN_NAME] = {NULL, "function", PT_COLUMN_TEXT, .style = PT_ACCENT},
    [SHOWN_CAUSE] = {NULL, "waited for", PT_COLUMN_TEXT, .wraps = true},
    [SHOWN_INSIDE] = {NULL, "inside", PT_COLUMN_TEXT, 3, PT_DIM},
    [PLACE] = {NULL, "where", PT_COLUMN_PATH, 2, PT_DIM},
};

struct report {
    const struct pt_input *input;
    const struct pt_trace *trace;
    struct pt_waits_rules rules;
    struct pt_waits waits;
    struct pt_row_label label;
    char *description; /* of the row last filled */
};

static uint64_t sort_figure(const struct pt_wait_row *row, enum pt_wait_order order)
{
    return order == PT_WAITS_BY_MAX     ? row->max_ns
           : order == PT_WAITS_BY_COUNT ? row->count
                                        : row->total_ns;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct pt_wait_row *a = left, *b = right;
    enum pt_wait_order order = *(enum pt_wait_order *)context;
    int by_figure = PT_COMPARE(sort_figure(b, order), sort_figure(a, order));
    return by_figure && a->is_idle == b->is_idle ? by_figure : pt_wait_rows_compare(a, b);
}

/* A target or a thread's name loses its start, since its end tells it from others. */
static char *describe(const struct pt_wait_row *row, size_t thread_width)
{
    char *target = pt_escape(row->is_folded ? "(other targets)" : row->target, PT_ESCAPE_TERMINAL);
    char *thread =
        pt_escape(row->holder_thread ? row->holder_thread->name : "", PT_ESCAPE_TERMINAL);
    pt_text_fit(target, TARGET_WIDTH, true);
    pt_text_fit(thread, thread_width, true);
    char *label =
        pt_wait_label(row->cause, target, row->holder, row->holder_thread ? thread : NULL);
    char *whole = pt_format("%s%s", row->is_idle ? "idle: " : "", label);
    char *escaped = pt_escape(whole, PT_ESCAPE_TERMINAL);
    free(whole);
    free(label);
    free(thread);
    free(target);
    return escaped;
}

char *pt_wait_row_describe(const struct pt_wait_row *row)
{
    char *description = describe(row, DESCRIPTION_WIDTH);
    if (pt_text_width(description) > DESCRIPTION_WIDTH) {
        free(description);
        description = describe(row, SHORT_THREAD_WIDTH);
        pt_text_fit(description, DESCRIPTION_WIDTH, false);
    }
    return description;
}

static bool is_inside_another(const struct pt_wait_row *row)
{
    return row->inside && row->inside != row->function;
}

static void fill_function(struct report *report, const struct pt_wait_row *row,
                          struct pt_cell *cells)
{
    if (row->function) {
        pt_function_fill(row->function, row->unfinished ? PT_MARK_UNFINISHED : 0, cells,
                         &report->label);
        cells[SHOWN_NAME].text = report->label.name;
        cells[PLACE].text = report->label.place;
        return;
    }
    for (size_t i = 1; i < PT_FUNCTION_COLUMN_COUNT; i++)
        cells[i].absent = true;
    cells[0].text = "(no function)";
    cells[SHOWN_NAME].text = row->unfinished ? "+ (no function)" : cells[0].text;
    report->label.marks |= row->unfinished ? PT_MARK_UNFINISHED : 0;
}

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_wait_row *row = &report->waits.rows[index];
    const struct pt_identity *identity = row->thread->process->identity;
    fill_function(report, row, cells);
    cells[WHAT].text = pt_wait_cause_name(row->cause);
    cells[TARGET].text = *row->target ? row->target : NULL;
    cells[COUNT] = (struct pt_cell){.number = row->count, .at_least = row->is_lower_bound};
    cells[TOTAL].number = row->total_ns;
    cells[MAXIMUM].number = row->max_ns;
    cells[IDLE].number = row->is_idle;
    cells[HOLDER].text = row->holder ? row->holder->name : NULL;
    cells[HOLDER_TID].absent = !row->holder_thread;
    if (row->holder_thread) {
        cells[HOLDER_TID].number = row->holder_thread->recorded->tid;
        cells[HOLDER_THREAD].text = row->holder_thread->name;
    }
    cells[INSIDE].text = row->inside ? row->inside->name : NULL;
    cells[UNFINISHED].number = row->unfinished;
    cells[OTHER_TARGETS].number = row->is_folded;
    cells[LOWER_BOUND].number = row->is_lower_bound;
    cells[RANK] =
        (struct pt_cell){.number = (uint64_t)identity->rank, .absent = identity->rank < 0};
    cells[PID].number = identity->pid;
    cells[TID].number = row->thread->recorded->tid;
    cells[THREAD].text = row->thread->name;
    free(report->description);
    cells[SHOWN_CAUSE].text = report->description = describe(row, DESCRIPTION_WIDTH);
    cells[SHOWN_INSIDE].text = is_inside_another(row) ? row->inside->name : "";
}

static size_t count_listed(const struct report *report)
{
    return report->rules.lists_idle ? report->waits.row_count : report->waits.held_up_count;
}

static void choose_columns(struct pt_column *columns, const struct report *report)
{
    static const enum column group_ends[] = {
        [PT_BY_RUN] = RANK, [PT_BY_RANK] = PID, [PT_BY_PROCESS] = TID, [PT_BY_THREAD] = SHOWN_NAME};
    enum pt_grouping by = report->rules.grouping;
    memcpy(columns, all_columns, sizeof all_columns);
    for (size_t i = group_ends[by]; i < SHOWN_NAME; i++)
        columns[i] = (struct pt_column){0};
    if (by != PT_BY_RANK)
        columns[RANK].heading = NULL;
    if (by != PT_BY_PROCESS && report->trace->process_count == 1)
        columns[PID].heading = NULL;
    if (report->rules.order == PT_WAITS_BY_MAX)
        columns[MAXIMUM].drop_order = 0;
    bool shows_inside = false;
    for (size_t i = 0; i < MIN(report->rules.top, count_listed(report)); i++)
        shows_inside |= is_inside_another(&report->waits.rows[i]);
    if (!shows_inside)
        columns[SHOWN_INSIDE].heading = NULL;
}

static void print_notes(FILE *out, const struct report *report, size_t shown)
{
    bool has_folded = false, has_lower_bound = false, has_holder = false, has_other = false;
    for (size_t i = 0; i < shown; i++) {
        const struct pt_wait_row *row = &report->waits.rows[i];
        has_folded |= row->is_folded;
        has_lower_bound |= row->is_lower_bound;
        has_holder |= row->holder || row->holder_thread;
        has_other |= row->cause == PT_WAIT_OTHER && !*row->target;
    }
    if (has_holder)
        fputs("\"from\" names the function and the thread that held the lock or ended the wait.\n",
              out);
    if (has_other)
        fputs("\"other\" has no known cause: a library blocked in its own way, or a page was "
              "loaded.\n",
              out);
    if (has_lower_bound)
        fputs("\u2265 There were too many targets to keep; some of these waits may be under "
              "\"other targets\".\n",
              out);
    else if (has_folded)
        fputs("--targets 0 lists the other targets.\n", out);
    if (report->label.marks & PT_MARK_UNFINISHED)
        fputs("+ A wait had not ended when the trace did; its time runs to that end.\n", out);
    pt_marks_explain(out, report->label.marks & ~PT_MARK_UNFINISHED, report->trace);
}

static void print_text(FILE *out, const struct pt_table *table, const struct report *report)
{
    const struct pt_waits *waits = &report->waits;
    pt_unfinished_print_text(out, report->input);
    if (table->row_count) {
        pt_table_print_text(out, table);
        fprintf(out, "\nThreads were held up for %s in all. ",
                pt_show_duration(waits->held_up_ns).text);
    } else {
        fputs(waits->idle_ns ? "No waits but idle ones. " : "No waits. ", out);
    }
    fprintf(out, "The run took %s.\n", pt_show_duration(report->trace->duration_ns).text);
    if (waits->idle_ns)
        fprintf(out, "Idle: %s in which workers, servers or event loops had nothing to do%s.\n",
                pt_show_duration(waits->idle_ns).text,
                report->rules.lists_idle ? "" : "; --idle lists it");
    if (table->row_count < count_listed(report))
        fprintf(out, "%zu of %s shown; --top 0 shows all.\n", table->row_count,
                pt_show_counted(count_listed(report), "row", "rows").text);
    const struct pt_call_scope *scope = report->input->selection.scope;
    if (scope && scope->has_awaits)
        fputs("The call's awaits held up no thread and are not listed; tree --call shows them.\n",
              out);
    print_notes(out, report, table->row_count);
    if (!pt_trace_records_waits(report->trace))
        fputs("This trace was recorded without the source \"waits\", so it shows only waits for "
              "the GIL.\n",
              out);
}

static void print_json(FILE *out, const struct pt_table *table, const struct report *report)
{
    struct pt_json json = {out};
    pt_json_begin(&json, NULL, '{');
    pt_common_keys_print(report->trace, &json);
    pt_json_bool(&json, "waits_recorded", pt_trace_records_waits(report->trace));
    pt_table_print_json(table, &json, "waits");
    pt_deadlocks_print_json(report->input, &json);
    pt_json_end(&json, '}');
}

void pt_waits_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                     struct pt_waits_rules rules)
{
    struct report report = {input, input->trace, rules,
                            pt_waits_build(input, rules.grouping, rules.target_limit)};
    qsort_r(report.waits.rows, report.waits.row_count, sizeof *report.waits.rows, compare_rows,
            &rules.order);
    struct pt_column columns[COLUMN_COUNT];
    choose_columns(columns, &report);
    struct pt_table table = {columns,  COLUMN_COUNT, MIN(rules.top, count_listed(&report)),
                             fill_row, &report,      TEXT_WIDTH};
    if (format == PT_REPORT_TEXT)
        print_text(out, &table, &report);
    else if (format == PT_REPORT_CSV)
        pt_table_print_csv(out, &table);
    else
        print_json(out, &table, &report);
    if (format != PT_REPORT_TEXT && !pt_trace_records_waits(input->trace))
        pt_say("this trace was recorded without the source \"waits\", so it shows only waits for "
               "the GIL");
    pt_waits_release(&report.waits);
    pt_row_label_release(&report.label);
    free(report.description);
}
