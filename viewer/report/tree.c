#include "viewer/report/tree.h"

#include "viewer/analysis/tree.h"
#include "viewer/base/memory.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/corrected.h"
#include "viewer/report/functions.h"
#include "viewer/report/groups.h"
#include "viewer/report/outline.h"
#include "viewer/report/unfinished.h"

#include <stdio.h>
#include <sys/param.h>

enum column {
    ID = PT_FUNCTION_COLUMN_COUNT,
    PARENT,
    DEPTH,
    SHARE,
    SHOWN_SHARE,
    TOTAL,
    SHOWN_CPU,
    SHOWN_WAIT,
    SHOWN_IDLE,
    SELF,
    CALLS,
    RESUMES,
    MUTED,
    UNFINISHED,
    CORRECTED_SELF,
    CORRECTED_TOTAL,
    CPU,
    WAIT,
    TOTAL_CPU,
    TOTAL_WAIT,
    IDLE,
    GROUP,
    SHOWN_NAME = GROUP + PT_GROUP_COLUMN_COUNT,
    PLACE,
    COLUMN_COUNT
};

static const struct pt_column all_columns[COLUMN_COUNT] = {
    PT_FUNCTION_COLUMNS,
    [ID] = {"id", NULL, PT_COLUMN_ID},
    [PARENT] = {"parent", NULL, PT_COLUMN_ID},
    [DEPTH] = {"depth", NULL, PT_COLUMN_ID},
    [SHARE] = {"share", NULL, PT_COLUMN_SHARE},
    [SHOWN_SHARE] = {NULL, "total%", PT_COLUMN_SHARE},
    [TOTAL] = {"total_ns", "total", PT_COLUMN_DURATION, .style = PT_BOLD},
    [SHOWN_CPU] = {NULL, "cpu", PT_COLUMN_DURATION, 1},
    [SHOWN_WAIT] = {NULL, "wait", PT_COLUMN_DURATION, 1},
    [SHOWN_IDLE] = {NULL, "idle", PT_COLUMN_DURATION, 3},
    [SELF] = {"self_ns", "self", PT_COLUMN_DURATION, 4},
    [CALLS] = {"calls", "calls", PT_COLUMN_COUNT, 2},
    [RESUMES] = {"resumes", "resumes", PT_COLUMN_COUNT, 6},
    [MUTED] = {"muted", NULL, PT_COLUMN_BOOL},
    [UNFINISHED] = {"unfinished", NULL, PT_COLUMN_COUNT},
    [CORRECTED_SELF] = {"corrected_self_ns", NULL, PT_COLUMN_DURATION},
    [CORRECTED_TOTAL] = {"corrected_total_ns", NULL, PT_COLUMN_DURATION},
    [CPU] = {"cpu_ns", NULL, PT_COLUMN_DURATION},
    [WAIT] = {"wait_ns", NULL, PT_COLUMN_DURATION},
    [TOTAL_CPU] = {"total_cpu_ns", NULL, PT_COLUMN_DURATION},
    [TOTAL_WAIT] = {"total_wait_ns", NULL, PT_COLUMN_DURATION},
    [IDLE] = {"idle_ns", NULL, PT_COLUMN_DURATION},
    [SHOWN_NAME] = {NULL, "function", PT_COLUMN_TEXT, .style = PT_ACCENT, .stays_whole = true},
    [PLACE] = {NULL, "where", PT_COLUMN_PATH, 5, PT_DIM},
};

struct report {
    const struct pt_input *input;
    const struct pt_trace *trace;
    struct pt_tree_rules rules;
    struct pt_tree tree;
    struct pt_group_names names;
    struct pt_outline outline;
    size_t *outlined; /* by node of the outline: the tree's node, or the one after a heading */
    struct pt_row_label label;
};

/* A row's counts are lower bounds if its function, or any between it and its root, was muted. */
static bool is_lower_bound(const struct report *report, const struct pt_tree_node *node)
{
    const struct pt_function *functions = report->trace->functions.items;
    while (!functions[node->function].muted && node->parent != PT_NO_PARENT)
        node = &report->tree.nodes[node->parent];
    return functions[node->function].muted;
}

static double share_of(const struct pt_tree *tree, const struct pt_stack_figures *figures,
                       enum pt_weight weight)
{
    return (double)pt_tree_total_ns(figures, weight) /
           (double)MAX(pt_tree_total_ns(&tree->whole, weight), 1);
}

/* Text splits the total time, since that is what a branch stands for. */
static void fill_waits(const struct pt_tree *tree, const struct pt_stack_figures *figures,
                       struct pt_cell *cells)
{
    cells[CPU].number = pt_stack_weight(figures, PT_WEIGHT_CPU);
    cells[WAIT].number = figures->waits.self.wait_ns;
    cells[IDLE].number = figures->waits.self.idle_ns;
    cells[TOTAL_CPU].number = cells[SHOWN_CPU].number = pt_tree_total_ns(figures, PT_WEIGHT_CPU);
    cells[TOTAL_WAIT].number = cells[SHOWN_WAIT].number = figures->waits.total.wait_ns;
    cells[SHOWN_IDLE].number = figures->waits.total.idle_ns;
    for (size_t i = CPU; i <= IDLE; i++)
        cells[i].absent = !tree->has_waits;
}

static void fill_figures(const struct report *report, const struct pt_stack_figures *figures,
                         struct pt_cell *cells)
{
    cells[SHARE].real = share_of(&report->tree, figures, PT_WEIGHT_TIME);
    cells[SHOWN_SHARE].real = share_of(&report->tree, figures, report->rules.sort);
    fill_waits(&report->tree, figures, cells);
    cells[TOTAL].number = figures->total_ns;
    cells[SELF].number = figures->self;
    cells[CALLS].number = figures->calls;
    cells[RESUMES].number = figures->resumes;
    cells[UNFINISHED].number = figures->unfinished;
    cells[CORRECTED_SELF] = pt_corrected_cell(report->trace, figures->self, figures->self_cost_ns);
    cells[CORRECTED_TOTAL] =
        pt_corrected_cell(report->trace, figures->total_ns, figures->total_cost_ns);
}

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_tree_node *node = &report->tree.nodes[index];
    const struct pt_function *function = &report->trace->functions.items[node->function];
    pt_function_fill(function, node->figures.unfinished ? PT_MARK_UNFINISHED : 0, cells,
                     &report->label);
    fill_figures(report, &node->figures, cells);
    cells[ID].number = index;
    cells[PARENT] = (struct pt_cell){.number = node->parent, .absent = !node->depth};
    cells[DEPTH].number = node->depth;
    cells[CALLS].at_least = cells[RESUMES].at_least = is_lower_bound(report, node);
    cells[MUTED].number = function->muted;
    pt_group_cells_fill(&report->names, &report->tree.groups[node->group], &cells[GROUP]);
}

static void fill_heading(struct report *report, size_t group, struct pt_cell *cells)
{
    fill_figures(report, &report->tree.group_figures[group], cells);
    cells[SELF].absent = cells[CALLS].absent = cells[RESUMES].absent = true;
    pt_row_label_release(&report->label);
    report->label.name = pt_group_heading(&report->names, &report->tree.groups[group]);
    report->label.place = NULL;
}

/* A chain has the figures of its first frame, but the self time of them all. */
static void fill_line(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_outline_line *line = &report->outline.lines[index];
    size_t first = report->outlined[line->first];
    bool is_heading = !report->outline.nodes[line->first].function;
    if (is_heading)
        fill_heading(report, report->tree.nodes[first].group, cells);
    else
        fill_row(report, first, cells);
    for (size_t i = 1; i < line->count && !report->rules.callers; i++)
        cells[SELF].number += report->tree.nodes[first + i].figures.self;
    char *label = pt_outline_label(&report->outline, line, report->label.name);
    free(report->label.name);
    cells[SHOWN_NAME].text = report->label.name = label;
    cells[PLACE].text = is_heading || line->count > 1 ? "" : report->label.place;
}

static void outline_node(struct report *report, size_t index, struct pt_outline_node node)
{
    size_t count = report->outline.node_count;
    PT_APPEND(report->outlined, count) = index;
    pt_outline_add(&report->outline, node);
}

static void make_outline(struct report *report)
{
    const struct pt_tree *tree = &report->tree;
    bool has_headings = report->rules.grouping != PT_BY_RUN;
    for (size_t i = 0; i < tree->count; i++) {
        const struct pt_tree_node *node = &tree->nodes[i];
        if (has_headings && (!i || node->group != node[-1].group))
            outline_node(report, i, (struct pt_outline_node){0});
        outline_node(
            report, i,
            (struct pt_outline_node){&report->trace->functions.items[node->function],
                                     node->depth + has_headings,
                                     pt_tree_total_ns(&node->figures, report->rules.sort)});
    }
    pt_outline_finish(&report->outline, !report->rules.shows_all_frames);
}

static const char *const share_texts[] = {[PT_WEIGHT_TIME] = "in all",
                                          [PT_WEIGHT_CPU] = "on the CPU in all",
                                          [PT_WEIGHT_WAIT] =
                                              "of waiting in all, without idle time"};

static void print_text(FILE *out, const struct pt_table *table, const struct report *report)
{
    const struct pt_tree *tree = &report->tree;
    pt_unfinished_print_text(out, report->input);
    if (!tree->count && !tree->pruned) {
        fputs("No calls.\n", out);
        return;
    }
    pt_table_print_text(out, table);
    fprintf(out, "\n%s %s.",
            pt_show_duration(pt_tree_total_ns(&tree->whole, report->rules.sort)).text,
            share_texts[report->rules.sort]);
    if (tree->pruned)
        fprintf(out, " %s under %g%%%s hidden; --threshold 0 shows all.",
                pt_show_counted(tree->pruned, "branch", "branches").text,
                100 * report->rules.threshold, tree->group_count > 1 ? " of the first group" : "");
    fputc('\n', out);
    pt_outline_explain(out, &report->outline);
    if (report->rules.callers)
        fputs("Each row has the top function's figures, for the calls that came through it.\n",
              out);
    pt_corrected_explain(out, report->input->corrects_times);
    pt_marks_explain(out, report->label.marks, report->trace);
}

static void choose_wait_columns(struct pt_column *columns, const struct report *report)
{
    const struct pt_tree *tree = &report->tree;
    if (!tree->has_waits)
        columns[SHOWN_CPU].heading = columns[SHOWN_WAIT].heading = NULL;
    if (!tree->whole.waits.total.idle_ns)
        columns[SHOWN_IDLE].heading = NULL;
    if (report->rules.sort == PT_WEIGHT_TIME)
        return;
    bool by_cpu = report->rules.sort == PT_WEIGHT_CPU;
    struct pt_column *sorted = &columns[by_cpu ? SHOWN_CPU : SHOWN_WAIT];
    columns[SHOWN_SHARE].heading = by_cpu ? "cpu%" : "wait%";
    columns[TOTAL].style = PT_PLAIN;
    sorted->style = PT_BOLD;
    sorted->drop_order = 0;
}

static void print_report(FILE *out, struct report *report, enum pt_report_format format)
{
    const struct pt_tree *tree = &report->tree;
    struct pt_column columns[COLUMN_COUNT];
    struct pt_table table = {columns, COLUMN_COUNT, tree->count, fill_row, report};
    struct pt_json json = {out};
    bool has_resumes = false;
    for (size_t i = 0; i < tree->count; i++)
        has_resumes |= tree->nodes[i].figures.resumes != 0;
    memcpy(columns, all_columns, sizeof all_columns);
    choose_wait_columns(columns, report);
    pt_group_columns_choose(report->rules.grouping, &columns[GROUP]);
    if (!has_resumes)
        columns[RESUMES].heading = NULL;
    if (format == PT_REPORT_TEXT) {
        make_outline(report);
        table.row_count = report->outline.line_count;
        table.fill = fill_line;
        print_text(out, &table, report);
    } else if (format == PT_REPORT_CSV) {
        pt_table_print_csv(out, &table);
    } else {
        pt_json_begin(&json, NULL, '{');
        pt_common_keys_print(report->trace, &json);
        pt_unfinished_print_json(report->input, &json);
        pt_json_count(&json, "total_ns", tree->whole.total_ns);
        pt_corrected_print_json(&json, "corrected_total_ns", report->trace, tree->whole.total_ns,
                                tree->whole.total_cost_ns);
        pt_json_count(&json, "pruned", tree->pruned);
        pt_json_text(&json, "note", tree->note);
        pt_table_print_json(&table, &json, "nodes");
        pt_json_end(&json, '}');
    }
}

void pt_tree_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                    struct pt_tree_rules rules)
{
    bool *focus = pt_selection_match_functions(&(struct pt_selection){.include = rules.callers},
                                               &input->trace->functions);
    struct report report = {
        input, input->trace, rules,
        pt_tree_build(input, focus, rules.sort, rules.threshold, rules.grouping)};
    report.names =
        pt_group_names_find(input, rules.grouping, report.tree.groups, report.tree.group_count);
    if (focus && !report.tree.count && !report.tree.pruned && !input->reported_no_match)
        pt_say("--callers '%s' matches nothing that was called; 'pytrace summary --top 0' lists "
               "the functions",
               rules.callers);
    print_report(out, &report, format);
    pt_row_label_release(&report.label);
    pt_outline_release(&report.outline);
    free(report.outlined);
    pt_group_names_release(&report.names);
    pt_tree_release(&report.tree);
    free(focus);
}
