#include "viewer/report/findings.h"

#include "viewer/output/paragraph.h"
#include "viewer/report/functions.h"

void pt_findings_print_text(FILE *out, const struct pt_findings *findings, size_t width)
{
    for (size_t i = 0; i < findings->count; i++) {
        pt_paragraph_print(out, findings->items[i].message, "! ", width);
        pt_command_print(out, findings->items[i].command, "    ", width);
    }
    if (findings->count)
        fputc('\n', out);
}

enum column {
    WHAT = PT_FUNCTION_COLUMN_COUNT,
    TOTAL,
    MESSAGE,
    COMMAND,
    COLUMN_COUNT
};

static const struct pt_column columns[COLUMN_COUNT] = {
    PT_FUNCTION_COLUMNS,
    [WHAT] = {"what", NULL, PT_COLUMN_TEXT},
    [TOTAL] = {"total_ns", NULL, PT_COLUMN_DURATION},
    [MESSAGE] = {"message", NULL, PT_COLUMN_TEXT},
    [COMMAND] = {"command", NULL, PT_COLUMN_TEXT},
};

struct report {
    const struct pt_finding *findings;
    struct pt_row_label label;
};

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_finding *finding = &report->findings[index];
    if (finding->function)
        pt_function_fill(finding->function, 0, cells, &report->label);
    for (size_t i = 0; i < PT_FUNCTION_COLUMN_COUNT; i++)
        cells[i].absent = !finding->function;
    cells[WHAT].text = finding->what;
    cells[TOTAL].number = finding->time_ns;
    cells[MESSAGE].text = finding->message;
    cells[COMMAND].text = finding->command;
}

void pt_findings_print_json(const struct pt_findings *findings, struct pt_json *json)
{
    if (!findings) {
        pt_json_raw(json, "findings", "null");
        return;
    }
    struct report report = {findings->items};
    struct pt_table table = {columns, COLUMN_COUNT, findings->count, fill_row, &report};
    pt_table_print_json(&table, json, "findings");
    pt_row_label_release(&report.label);
}
