#include "viewer/report/tree.h"

#include "viewer/analysis/tree.h"
#include "viewer/base/memory.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/corrected.h"
#include "viewer/report/functions.h"
#include "viewer/report/unfinished.h"

#include <stdio.h>
#include <sys/param.h>

#define WIDE_INDENT_DEPTH 12 /* a deeper tree is indented by one space a level, not two */
#define INDENT_LEVELS 32     /* beyond this the indent starts again, after the depth as a number */

enum column {
    ID = PT_FUNCTION_COLUMN_COUNT,
    PARENT,
    DEPTH,
    SHARE,
    TOTAL,
    SELF,
    CALLS,
    RESUMES,
    MUTED,
    UNFINISHED,
    CORRECTED_SELF,
    CORRECTED_TOTAL,
    SHOWN_NAME,
    PLACE,
    COLUMN_COUNT
};

static const struct pt_column all_columns[COLUMN_COUNT] = {
    PT_FUNCTION_COLUMNS,
    [ID] = {"id", NULL, PT_COLUMN_ID},
    [PARENT] = {"parent", NULL, PT_COLUMN_ID},
    [DEPTH] = {"depth", NULL, PT_COLUMN_ID},
    [SHARE] = {"share", "total%", PT_COLUMN_SHARE},
    [TOTAL] = {"total_ns", "total", PT_COLUMN_DURATION, .style = PT_BOLD},
    [SELF] = {"self_ns", "self", PT_COLUMN_DURATION, 2},
    [CALLS] = {"calls", "calls", PT_COLUMN_COUNT, 1},
    [RESUMES] = {"resumes", "resumes", PT_COLUMN_COUNT, 4},
    [MUTED] = {"muted", NULL, PT_COLUMN_BOOL},
    [UNFINISHED] = {"unfinished", NULL, PT_COLUMN_COUNT},
    [CORRECTED_SELF] = {"corrected_self_ns", NULL, PT_COLUMN_DURATION},
    [CORRECTED_TOTAL] = {"corrected_total_ns", NULL, PT_COLUMN_DURATION},
    [SHOWN_NAME] = {NULL, "function", PT_COLUMN_TEXT, .style = PT_ACCENT, .stays_whole = true},
    [PLACE] = {NULL, "where", PT_COLUMN_PATH, 3, PT_DIM},
};

struct report {
    const struct pt_input *input;
    const struct pt_trace *trace;
    struct pt_tree_rules rules;
    struct pt_tree tree;
    unsigned indent; /* of one level */
    struct pt_row_label label;
};

static void indent_label(struct report *report, uint32_t depth)
{
    char *name = report->label.name;
    int spaces = (int)(report->indent * (depth % INDENT_LEVELS));
    report->label.name = depth < INDENT_LEVELS ? pt_format("%*s%s", spaces, "", name)
                                               : pt_format("%*s[%u] %s", spaces, "", depth, name);
    free(name);
}

/* A row's counts are lower bounds if its function, or any between it and its root, was muted. */
static bool is_lower_bound(const struct report *report, const struct pt_tree_node *node)
{
    const struct pt_function *functions = report->trace->functions.items;
    while (!functions[node->function].muted && node->parent != PT_NO_PARENT)
        node = &report->tree.nodes[node->parent];
    return functions[node->function].muted;
}

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_tree_node *node = &report->tree.nodes[index];
    const struct pt_function *function = &report->trace->functions.items[node->function];
    bool at_least = is_lower_bound(report, node);
    pt_function_fill(function, node->figures.unfinished ? PT_MARK_UNFINISHED : 0, cells,
                     &report->label);
    indent_label(report, node->depth);
    cells[ID].number = index;
    cells[PARENT] = (struct pt_cell){.number = node->parent, .absent = !node->depth};
    cells[DEPTH].number = node->depth;
    cells[SHARE].real = (double)node->figures.total_ns / (double)MAX(report->tree.total_ns, 1);
    cells[TOTAL].number = node->figures.total_ns;
    cells[SELF].number = node->figures.self;
    cells[CALLS] = (struct pt_cell){.number = node->figures.calls, .at_least = at_least};
    cells[RESUMES] = (struct pt_cell){.number = node->figures.resumes, .at_least = at_least};
    cells[MUTED].number = function->muted;
    cells[UNFINISHED].number = node->figures.unfinished;
    cells[CORRECTED_SELF] =
        pt_corrected_cell(report->trace, node->figures.self, node->figures.self_cost_ns);
    cells[CORRECTED_TOTAL] =
        pt_corrected_cell(report->trace, node->figures.total_ns, node->figures.total_cost_ns);
    cells[SHOWN_NAME].text = report->label.name;
    cells[PLACE].text = report->label.place;
}

static void print_text(FILE *out, const struct pt_table *table, const struct report *report)
{
    const struct pt_tree *tree = &report->tree;
    pt_unfinished_print_text(out, report->input);
    if (!tree->count && !tree->pruned) {
        fputs("No calls.\n", out);
        return;
    }
    pt_table_print_text(out, table);
    fprintf(out, "\n%s in all.", pt_show_duration(tree->total_ns).text);
    if (tree->pruned)
        fprintf(out, " %s under %g%% hidden; --threshold 0 shows all.",
                pt_show_counted(tree->pruned, "branch", "branches").text,
                100 * report->rules.threshold);
    fputc('\n', out);
    if (report->rules.callers)
        fputs("Each row has the top function's figures, for the calls that came through it.\n",
              out);
    pt_corrected_explain(out, report->input->corrects_times);
    pt_marks_explain(out, report->label.marks, report->trace);
}

static void print_report(FILE *out, struct report *report, enum pt_report_format format)
{
    const struct pt_tree *tree = &report->tree;
    struct pt_column columns[COLUMN_COUNT];
    struct pt_table table = {columns, COLUMN_COUNT, tree->count, fill_row, report};
    struct pt_json json = {out};
    bool has_resumes = false;
    report->indent = 2;
    for (size_t i = 0; i < tree->count; i++) {
        has_resumes |= tree->nodes[i].figures.resumes != 0;
        if (tree->nodes[i].depth > WIDE_INDENT_DEPTH)
            report->indent = 1;
    }
    memcpy(columns, all_columns, sizeof all_columns);
    if (!has_resumes)
        columns[RESUMES].heading = NULL;
    if (format == PT_REPORT_TEXT) {
        print_text(out, &table, report);
    } else if (format == PT_REPORT_CSV) {
        pt_table_print_csv(out, &table);
    } else {
        pt_json_begin(&json, NULL, '{');
        pt_common_keys_print(report->trace, &json);
        pt_unfinished_print_json(report->input, &json);
        pt_json_count(&json, "total_ns", tree->total_ns);
        pt_corrected_print_json(&json, "corrected_total_ns", report->trace, tree->total_ns,
                                tree->total_cost_ns);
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
    struct report report = {input, input->trace, rules,
                            pt_tree_build(input, focus, rules.threshold)};
    if (focus && !report.tree.count && !report.tree.pruned && !input->reported_no_match)
        pt_say("--callers '%s' matches nothing that was called; 'pytrace summary --top 0' lists "
               "the functions",
               rules.callers);
    print_report(out, &report, format);
    pt_row_label_release(&report.label);
    pt_tree_release(&report.tree);
    free(focus);
}
