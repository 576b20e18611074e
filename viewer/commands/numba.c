#include "format/trace/numba.h"
#include "viewer/analysis/compilations.h"
#include "viewer/base/memory.h"
#include "viewer/commands/reading.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/functions.h"

#include <stdio.h>
#include <sys/param.h>

#define TEXT_PASSES 3

static struct arguments {
    int format;
    uint64_t passes;
    struct pt_reading reading;
} arguments = {.passes = UINT64_MAX};

static const struct pt_option options[] = {
    {"passes", 0, "N", "the slowest N passes of each (3 in text, else all; 0 for all)",
     pt_parse_count, offsetof(struct arguments, passes), PT_ACCEPTS_COUNT},
    {0},
};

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
    struct pt_compilations compilations;
    char *name; /* of the row last filled */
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

static size_t shown_passes(const struct pt_compilation *compilation)
{
    uint64_t wanted = arguments.passes;
    if (wanted == UINT64_MAX && arguments.format == PT_REPORT_TEXT)
        wanted = TEXT_PASSES;
    return wanted ? MIN(wanted, compilation->pass_count) : compilation->pass_count;
}

static void print_json(const struct pt_table *table, const struct report *report)
{
    struct pt_json json = {0};
    pt_json_begin(&json, NULL, '{');
    pt_common_keys_print(arguments.reading.input.trace, &json);
    pt_json_begin(&json, "compilations", '[');
    for (size_t i = 0; i < table->row_count; i++) {
        const struct pt_compilation *compilation = &report->compilations.items[i];
        struct pt_table passes = {pass_columns, PT_COUNT_OF(pass_columns),
                                  shown_passes(compilation), fill_pass, compilation->passes};
        pt_json_begin(&json, NULL, '{');
        pt_table_print_json_members(table, i, &json);
        pt_table_print_json(&passes, &json, "passes");
        pt_json_end(&json, '}');
    }
    pt_json_end(&json, ']');
    pt_json_end(&json, '}');
}

static void print_compilation(const struct pt_compilation *compilation)
{
    char *raw_place = pt_function_place(compilation->function);
    char *place = pt_escape(raw_place, PT_ESCAPE_TERMINAL);
    char *title = pt_escape(title_of(compilation), PT_ESCAPE_TERMINAL);
    printf("%s  %s%s%s%s\n", title, place, compilation->depth ? "  (within another)" : "",
           compilation->failed ? "  (failed)" : "",
           compilation->unfinished ? "  (unfinished)" : "");
    printf("%10s  compiling; compiler lock %s, LLVM lock %s\n",
           pt_show_duration(compilation->total_ns).text,
           pt_show_duration(compilation->compiler_lock_ns).text,
           pt_show_duration(compilation->llvm_lock_ns).text);
    for (size_t i = 0; i < shown_passes(compilation); i++) {
        char *name = pt_escape(compilation->passes[i].pass->name, PT_ESCAPE_TERMINAL);
        printf("%10s    %s\n", pt_show_duration(compilation->passes[i].self_ns).text, name);
        free(name);
    }
    putchar('\n');
    free(title);
    free(place);
    free(raw_place);
}

static void print_text(const struct pt_compilations *compilations)
{
    uint64_t total_ns = 0;
    for (size_t i = 0; i < compilations->count; i++) {
        print_compilation(&compilations->items[i]);
        total_ns += compilations->items[i].depth ? 0 : compilations->items[i].total_ns;
    }
    if (compilations->count)
        printf("%s in %s. A pass's time leaves out the compilations within it.\n",
               pt_show_duration(total_ns).text,
               pt_show_counted(compilations->count, "compilation", "compilations").text);
    else
        puts("No Numba compilations. A function that comes from Numba's cache needs none.");
    pt_marks_explain(0, arguments.reading.input.trace);
}

static enum pt_exit report_compilations(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct report report = {pt_compilations_build(&arguments.reading.input)};
    struct pt_table table = {columns, COLUMN_COUNT, report.compilations.count, fill_row, &report};
    if (arguments.format == PT_REPORT_JSON)
        print_json(&table, &report);
    else if (arguments.format == PT_REPORT_CSV)
        pt_table_print_csv(&table);
    else
        print_text(&report.compilations);
    free(report.name);
    pt_compilations_release(&report.compilations);
    return pt_trace_close(arguments.reading.input.trace, status);
}

const struct pt_command pt_numba_command = {
    .name = "numba",
    .summary = "show what Numba compiled, and where that time went",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Lists each function and signature that Numba compiled, the slowest first, with\n"
        "its slowest passes and its time on the compiler's and LLVM's locks.",
    .examples = "pytrace numba\n"
                "pytrace numba --passes 10 my-trace",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = report_compilations,
};
