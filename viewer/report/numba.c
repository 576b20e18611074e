#include "viewer/report/numba.h"

#include "format/trace/numba.h"
#include "viewer/analysis/compilations.h"
#include "viewer/base/memory.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/functions.h"

#include <stdio.h>
#include <sys/param.h>

enum column {
    NAME,
    SIGNATURE,
    MODULE,
    FILE_NAME,
    LINE,
    PID,
    TID,
    START,
    TOTAL,
    COMPILER_LOCK,
    LLVM_LOCK,
    DEPTH,
    FAILED,
    UNFINISHED,
    SLOWEST_PASS,
    SLOWEST_PASS_TIME,
    COLUMN_COUNT
};

static const struct pt_column columns[COLUMN_COUNT] = {
    {"name", NULL, PT_COLUMN_TEXT},
    {"signature", NULL, PT_COLUMN_TEXT},
    {"module", NULL, PT_COLUMN_TEXT},
    {"file", NULL, PT_COLUMN_PATH},
    {"line", NULL, PT_COLUMN_ID},
    {"pid", NULL, PT_COLUMN_ID},
    {"tid", NULL, PT_COLUMN_ID},
    {"start_ns", NULL, PT_COLUMN_DURATION},
    {"total_ns", NULL, PT_COLUMN_DURATION},
    {"compiler_lock_ns", NULL, PT_COLUMN_DURATION},
    {"llvm_lock_ns", NULL, PT_COLUMN_DURATION},
    {"depth", NULL, PT_COLUMN_COUNT},
    {"failed", NULL, PT_COLUMN_BOOL},
    {"unfinished", NULL, PT_COLUMN_BOOL},
    {"slowest_pass", NULL, PT_COLUMN_TEXT},
    {"slowest_pass_self_ns", NULL, PT_COLUMN_DURATION},
};

static const struct pt_column pass_columns[] = {
    {"name", NULL, PT_COLUMN_TEXT},
    {"calls", NULL, PT_COLUMN_COUNT},
    {"total_ns", NULL, PT_COLUMN_DURATION},
    {"self_ns", NULL, PT_COLUMN_DURATION},
};

struct report {
    const struct pt_trace *trace;
    struct pt_compilations compilations;
    uint64_t passes; /* the most to show of each */
    char *name;      /* of the row last filled */
};

static const char *title_of(const struct pt_compilation *compilation)
{
    return compilation->function->name + strlen(PT_NUMBA_COMPILE);
}

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_compilation *compilation = &report->compilations.items[index];
    const char *title = title_of(compilation), *signature = strchr(title, '(');
    free(report->name);
    cells[NAME].text = report->name = pt_format("%.*s", (int)(signature - title), title);
    cells[SIGNATURE].text = signature;
    cells[MODULE].text = compilation->function->module;
    cells[FILE_NAME].text = compilation->function->file;
    cells[LINE].number = compilation->function->line;
    cells[PID].number = compilation->thread->process->identity->pid;
    cells[TID].number = compilation->thread->recorded->tid;
    cells[START].number = compilation->start_ns;
    cells[TOTAL].number = compilation->total_ns;
    cells[COMPILER_LOCK].number = compilation->compiler_lock_ns;
    cells[LLVM_LOCK].number = compilation->llvm_lock_ns;
    cells[DEPTH].number = compilation->depth;
    cells[FAILED].number = compilation->failed;
    cells[UNFINISHED].number = compilation->unfinished;
    cells[SLOWEST_PASS_TIME].absent = !compilation->pass_count;
    if (compilation->pass_count) {
        cells[SLOWEST_PASS].text = compilation->passes[0].pass->name;
        cells[SLOWEST_PASS_TIME].number = compilation->passes[0].self_ns;
    }
}

static void fill_pass(void *passes, size_t index, struct pt_cell *cells)
{
    const struct pt_pass_time *pass = (const struct pt_pass_time *)passes + index;
    cells[0].text = pass->pass->name;
    cells[1].number = pass->runs;
    cells[2].number = pass->total_ns;
    cells[3].number = pass->self_ns;
}

static void print_json(FILE *out, const struct pt_table *table, const struct report *report)
{
    struct pt_json json = {out};
    pt_json_begin(&json, NULL, '{');
    pt_common_keys_print(report->trace, &json);
    pt_json_begin(&json, "compilations", '[');
    for (size_t i = 0; i < table->row_count; i++) {
        const struct pt_compilation *compilation = &report->compilations.items[i];
        struct pt_table passes = {pass_columns, PT_COUNT_OF(pass_columns),
                                  MIN(report->passes, compilation->pass_count), fill_pass,
                                  compilation->passes};
        pt_json_begin(&json, NULL, '{');
        pt_table_print_json_members(table, i, &json);
        pt_table_print_json(&passes, &json, "passes");
        pt_json_end(&json, '}');
    }
    pt_json_end(&json, ']');
    pt_json_end(&json, '}');
}

static void print_compilation(FILE *out, const struct pt_compilation *compilation, uint64_t passes)
{
    char *raw_place = pt_function_place(compilation->function);
    char *place = pt_escape(raw_place, PT_ESCAPE_TERMINAL);
    char *title = pt_escape(title_of(compilation), PT_ESCAPE_TERMINAL);
    fprintf(out, "%s  %s%s%s%s\n", title, place, compilation->depth ? "  (within another)" : "",
            compilation->failed ? "  (failed)" : "",
            compilation->unfinished ? "  (unfinished)" : "");
    fprintf(out, "%10s  compiling; compiler lock %s, LLVM lock %s\n",
            pt_show_duration(compilation->total_ns).text,
            pt_show_duration(compilation->compiler_lock_ns).text,
            pt_show_duration(compilation->llvm_lock_ns).text);
    for (size_t i = 0; i < MIN(passes, compilation->pass_count); i++) {
        char *name = pt_escape(compilation->passes[i].pass->name, PT_ESCAPE_TERMINAL);
        fprintf(out, "%10s    %s\n", pt_show_duration(compilation->passes[i].self_ns).text, name);
        free(name);
    }
    fputc('\n', out);
    free(title);
    free(place);
    free(raw_place);
}

static void print_text(FILE *out, const struct report *report)
{
    const struct pt_compilations *compilations = &report->compilations;
    uint64_t total_ns = 0;
    for (size_t i = 0; i < compilations->count; i++) {
        print_compilation(out, &compilations->items[i], report->passes);
        total_ns += compilations->items[i].depth ? 0 : compilations->items[i].total_ns;
    }
    if (compilations->count)
        fprintf(out, "%s in %s. A pass's time leaves out the compilations within it.\n",
                pt_show_duration(total_ns).text,
                pt_show_counted(compilations->count, "compilation", "compilations").text);
    else
        fputs("No Numba compilations. A function that comes from Numba's cache needs none.\n", out);
    pt_marks_explain(out, 0, report->trace);
}

void pt_numba_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                     uint64_t passes)
{
    struct report report = {input->trace, pt_compilations_build(input), passes};
    struct pt_table table = {columns, COLUMN_COUNT, report.compilations.count, fill_row, &report};
    if (format == PT_REPORT_JSON)
        print_json(out, &table, &report);
    else if (format == PT_REPORT_CSV)
        pt_table_print_csv(out, &table);
    else
        print_text(out, &report);
    free(report.name);
    pt_compilations_release(&report.compilations);
}
