#include "viewer/analysis/profile.h"
#include "viewer/base/memory.h"
#include "viewer/commands/reading.h"
#include "viewer/output/units.h"

#include <stdio.h>
#include <sys/param.h>

#define TEXT_ROWS 30
#define TOP_UNSET UINT64_MAX
#define ROW_FIELD(name) offsetof(struct pt_profile_row, name)
#define BY_NAME SIZE_MAX

static struct arguments {
    int format, grouping, sort;
    uint64_t top;
    struct pt_reading reading;
} arguments = {.top = TOP_UNSET};

static const struct {
    const char *name;
    size_t offset; /* of a uint64_t, to sort by with the largest first */
} sort_keys[] = {
    {"self", ROW_FIELD(self_ns)},
    {"total", ROW_FIELD(total_ns)},
    {"calls", ROW_FIELD(calls)},
    {"resumes", ROW_FIELD(resumes)},
    {"subcalls", ROW_FIELD(subcalls)},
    {"min", ROW_FIELD(min_ns)},
    {"mean", ROW_FIELD(mean_ns)},
    {"max", ROW_FIELD(max_ns)},
    {"p50", ROW_FIELD(p50_ns)},
    {"p99", ROW_FIELD(p99_ns)},
    {"name", BY_NAME},
    {NULL},
};

enum column {
    NAME,
    MODULE,
    FILE_NAME,
    LINE,
    KIND,
    SHARE,
    SHOWN_SELF,
    SHOWN_TOTAL,
    CALLS,
    RESUMES,
    SUBCALLS,
    TOTAL,
    SELF,
    MINIMUM,
    MEAN,
    MAXIMUM,
    P50,
    P99,
    SELF_MIN,
    SELF_MAX,
    MUTED,
    UNFINISHED,
    RANK,
    PID,
    TID,
    THREAD,
    SHOWN_NAME,
    PLACE,
    COLUMN_COUNT
};

static const struct pt_column all_columns[COLUMN_COUNT] = {
    [NAME] = {"name", NULL, PT_COLUMN_TEXT},
    [MODULE] = {"module", NULL, PT_COLUMN_TEXT},
    [FILE_NAME] = {"file", NULL, PT_COLUMN_PATH},
    [LINE] = {"line", NULL, PT_COLUMN_ID},
    [KIND] = {"kind", NULL, PT_COLUMN_TEXT},
    [SHARE] = {NULL, "self%", PT_COLUMN_SHARE, 2},
    [SHOWN_SELF] = {NULL, "self", PT_COLUMN_DURATION, .style = PT_BOLD},
    [SHOWN_TOTAL] = {NULL, "total", PT_COLUMN_DURATION},
    [CALLS] = {"calls", "calls", PT_COLUMN_COUNT},
    [RESUMES] = {"resumes", "resumes", PT_COLUMN_COUNT, 4},
    [SUBCALLS] = {"subcalls", NULL, PT_COLUMN_COUNT},
    [TOTAL] = {"total_ns", NULL, PT_COLUMN_DURATION},
    [SELF] = {"self_ns", NULL, PT_COLUMN_DURATION},
    [MINIMUM] = {"min_ns", "min", PT_COLUMN_DURATION, 8},
    [MEAN] = {"mean_ns", "mean", PT_COLUMN_DURATION, 3},
    [MAXIMUM] = {"max_ns", "max", PT_COLUMN_DURATION, 5},
    [P50] = {"p50_ns", "p50", PT_COLUMN_DURATION, 7},
    [P99] = {"p99_ns", "p99", PT_COLUMN_DURATION, 6},
    [SELF_MIN] = {"self_min_ns", NULL, PT_COLUMN_DURATION},
    [SELF_MAX] = {"self_max_ns", NULL, PT_COLUMN_DURATION},
    [MUTED] = {"muted", NULL, PT_COLUMN_BOOL},
    [UNFINISHED] = {"unfinished", NULL, PT_COLUMN_COUNT},
    [RANK] = {"rank", "rank", PT_COLUMN_ID},
    [PID] = {"pid", "pid", PT_COLUMN_ID},
    [TID] = {"tid", "tid", PT_COLUMN_ID, 4},
    [THREAD] = {"thread", "thread", PT_COLUMN_TEXT},
    [SHOWN_NAME] = {NULL, "function", PT_COLUMN_TEXT, .style = PT_ACCENT},
    [PLACE] = {NULL, "where", PT_COLUMN_PATH, 1, PT_DIM},
};

struct report {
    struct pt_profile profile;
    size_t shown;
    bool has_resumes, has_unfinished, has_muted; /* among the rows shown */
    char *name, *place;                          /* of the row last filled */
};

static const char *sort_name(size_t index)
{
    return sort_keys[index].name;
}

/* Takes a key's name in JSON too. */
static bool parse_sort(const struct pt_option *option, const char *value, void *field)
{
    const char *suffix = strrchr(value, '_');
    char *name = suffix && !strcmp(suffix, "_ns") ? pt_format("%.*s", (int)(suffix - value), value)
                                                  : pt_strdup(value);
    bool known = pt_parse_choice(option, name, field);
    free(name);
    return known;
}

static const char *grouping_name(size_t index)
{
    static const char *const names[] = {[PT_BY_RUN] = "run",
                                        [PT_BY_THREAD] = "thread",
                                        [PT_BY_PROCESS] = "process",
                                        [PT_BY_RANK] = "rank",
                                        NULL};
    return names[index];
}

static const struct pt_option options[] = {
    {"by", 0, "GROUP", "a function has a row for each", pt_parse_choice,
     offsetof(struct arguments, grouping), .choice = grouping_name},
    {"sort", 's', "KEY", "the order of the rows (self)", parse_sort,
     offsetof(struct arguments, sort), .choice = sort_name},
    {"top", 'n', "N", "only the first N rows (30 in text, else all; 0 for all)", pt_parse_count,
     offsetof(struct arguments, top), PT_ACCEPTS_COUNT},
    {0},
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_rows(const void *left, const void *right)
{
    const struct pt_profile_row *a = left, *b = right;
    size_t offset = sort_keys[arguments.sort].offset;
    int order = offset == BY_NAME ? 0
                                  : compare_numbers(pt_get64((const uint8_t *)b + offset),
                                                    pt_get64((const uint8_t *)a + offset));
    if (!order)
        order = strcmp(a->function->name, b->function->name);
    if (!order)
        order = compare_numbers((uintptr_t)a->function, (uintptr_t)b->function);
    if (!order)
        order = compare_numbers((uintptr_t)a->thread->process, (uintptr_t)b->thread->process);
    return order ? order : compare_numbers((uintptr_t)a->thread, (uintptr_t)b->thread);
}

static void fill_row(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_profile_row *row = &report->profile.rows[index];
    const struct pt_function *function = row->function;
    const struct pt_identity *identity = row->thread->process->identity;
    free(report->name);
    free(report->place);
    report->name = pt_format("%s%s%s", row->unfinished ? "+ " : "", function->muted ? "~ " : "",
                             function->name);
    report->place = pt_function_place(function);

    cells[NAME].text = function->name;
    cells[MODULE].text = function->module;
    cells[FILE_NAME].text = function->file;
    cells[LINE].number = function->line;
    cells[KIND].text = pt_kind_name(function->kind);
    cells[SHARE].real = (double)row->self_ns / (double)MAX(report->profile.self_ns, 1);
    cells[CALLS].number = row->calls;
    cells[RESUMES].number = row->resumes;
    cells[SUBCALLS].number = row->subcalls;
    cells[TOTAL].number = cells[SHOWN_TOTAL].number = row->total_ns;
    cells[SELF].number = cells[SHOWN_SELF].number = row->self_ns;
    cells[MINIMUM].number = row->min_ns;
    cells[MEAN].number = row->mean_ns;
    cells[MAXIMUM].number = row->max_ns;
    cells[P50].number = row->p50_ns;
    cells[P99].number = row->p99_ns;
    cells[SELF_MIN].number = row->self_min_ns;
    cells[SELF_MAX].number = row->self_max_ns;
    cells[MUTED].number = function->muted;
    cells[UNFINISHED].number = row->unfinished;
    cells[RANK] =
        (struct pt_cell){.number = (uint64_t)identity->rank, .absent = identity->rank < 0};
    cells[PID].number = identity->pid;
    cells[TID].number = row->thread->recorded->tid;
    cells[THREAD].text = row->thread->name;
    cells[SHOWN_NAME].text = report->name;
    cells[PLACE].text = report->place;
}

static void choose_columns(struct pt_column *columns, const struct report *report,
                           const struct pt_trace *trace)
{
    int by = arguments.grouping;
    memcpy(columns, all_columns, sizeof all_columns);
    if (!report->has_resumes)
        columns[RESUMES].heading = NULL;
    if (by != PT_BY_RANK)
        columns[RANK].heading = NULL;
    if (by == PT_BY_THREAD && trace->process_count == 1)
        columns[PID].heading = NULL;
    if (by == PT_BY_RUN)
        columns[RANK] = (struct pt_column){0};
    if (by == PT_BY_RUN || by == PT_BY_RANK)
        columns[PID] = (struct pt_column){0};
    if (by != PT_BY_THREAD)
        columns[TID] = columns[THREAD] = (struct pt_column){0};
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (columns[i].heading && !strcmp(columns[i].heading, sort_keys[arguments.sort].name))
            columns[i].spare = 0;
}

static bool records_c_calls(const struct pt_trace *trace)
{
    const char *sources = pt_trace_setting(trace, "events");
    char *list = pt_format(",%s,", sources ? sources : "");
    bool found = strstr(list, ",c,");
    free(list);
    return found;
}

static void print_text(const struct pt_table *table, const struct report *report,
                       const struct pt_trace *trace)
{
    if (!report->shown) {
        puts("No calls.");
        return;
    }
    pt_table_print_text(table);
    printf("\n%s of self time in %s", pt_show_duration(report->profile.self_ns).text,
           pt_show_counted(report->profile.row_count, "row", "rows").text);
    if (report->shown < report->profile.row_count)
        printf(" (%zu shown; --top 0 shows all)", report->shown);
    printf(". The run took %s.\n", pt_show_duration(trace->duration_ns).text);
    if (report->has_unfinished)
        puts("+ A call had not ended when the trace did; its time runs to that end.");
    if (report->has_muted)
        puts("~ Muted while it ran; its counts and times are lower bounds.");
    if (trace->truncated)
        puts("Events are missing from this trace, so counts and times may be too low.");
    if (!records_c_calls(trace))
        puts("Self time includes C calls and blocking; PYTRACE_EVENTS=c records them apart.");
}

static void print_report(struct report *report, const struct pt_trace *trace)
{
    struct pt_column columns[COLUMN_COUNT];
    struct pt_table table = {columns, COLUMN_COUNT, report->shown, fill_row, report};
    struct pt_json json = {0};
    choose_columns(columns, report, trace);
    if (arguments.format == PT_REPORT_TEXT) {
        print_text(&table, report, trace);
    } else if (arguments.format == PT_REPORT_CSV) {
        pt_table_print_csv(&table);
    } else {
        pt_json_begin(&json, NULL, '{');
        pt_reading_print_json(trace, &json);
        pt_table_print_json(&table, &json, "functions");
        pt_json_end(&json, '}');
    }
}

static void choose_rows(struct report *report)
{
    const struct pt_profile *profile = &report->profile;
    uint64_t top = arguments.top ? arguments.top : profile->row_count;
    if (top == TOP_UNSET && arguments.format == PT_REPORT_TEXT)
        top = TEXT_ROWS;
    if (profile->row_count)
        qsort(profile->rows, profile->row_count, sizeof *profile->rows, compare_rows);
    report->shown = MIN(top, profile->row_count);
    for (size_t i = 0; i < report->shown; i++) {
        report->has_resumes |= profile->rows[i].resumes != 0;
        report->has_unfinished |= profile->rows[i].unfinished != 0;
        report->has_muted |= profile->rows[i].function->muted;
    }
}

static enum pt_exit summarize(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    struct report report = {pt_profile_build(input, arguments.grouping)};
    choose_rows(&report);
    print_report(&report, input->trace);
    free(report.name);
    free(report.place);
    free(report.profile.rows);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_summary_command = {
    .name = "summary",
    .summary = "show where the time went, function by function",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Shows each function's calls and times. Self time leaves out its callees; total\n"
        "time includes them, and counts a recursion once.",
    .examples = "pytrace summary\n"
                "pytrace summary --include @app --by thread --sort total\n"
                "pytrace summary --format csv my-trace > functions.csv",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = summarize,
};
