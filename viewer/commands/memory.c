#include "viewer/base/memory.h"
#include "viewer/analysis/heap_profile.h"
#include "viewer/base/order.h"
#include "viewer/commands/reading.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"
#include "viewer/report/functions.h"

#include <stdio.h>
#include <sys/param.h>

/* Both tables start with these, which are the sort keys too. */
enum figure {
    PEAK_BYTES,
    PEAK_BLOCKS,
    END_BYTES,
    END_BLOCKS,
    ALLOCATED_BYTES,
    ALLOCATIONS,
    FIGURE_COUNT
};

#define FIGURE_COLUMNS                                                                             \
    [PEAK_BYTES] = {"peak_bytes", "at peak", PT_COLUMN_BYTES, .style = PT_BOLD},                   \
    [PEAK_BLOCKS] = {"peak_blocks", "blocks", PT_COLUMN_COUNT, 3},                                 \
    [END_BYTES] = {"end_bytes", "at end", PT_COLUMN_BYTES},                                        \
    [END_BLOCKS] = {"end_blocks", "blocks", PT_COLUMN_COUNT, 4},                                   \
    [ALLOCATED_BYTES] = {"allocated_bytes", "allocated", PT_COLUMN_BYTES},                         \
    [ALLOCATIONS] = {"allocations", "blocks", PT_COLUMN_COUNT, 2}

enum {
    NAME = FIGURE_COUNT,
    MUTED = NAME + PT_FUNCTION_COLUMN_COUNT,
    SHOWN_NAME,
    PLACE
};

static const struct pt_column function_columns[] = {
    FIGURE_COLUMNS,
    PT_FUNCTION_COLUMNS,
    [MUTED] = {"muted", NULL, PT_COLUMN_BOOL},
    [SHOWN_NAME] = {NULL, "function", PT_COLUMN_TEXT, .style = PT_ACCENT},
    [PLACE] = {NULL, "where", PT_COLUMN_PATH, 1, PT_DIM},
};

enum {
    EARLIER_BYTES = FIGURE_COUNT,
    PEAK_TIME,
    PID,
    RANK,
    PROCESS_NAME
};

static const struct pt_column process_columns[] = {
    FIGURE_COLUMNS,
    [EARLIER_BYTES] = {"earlier_bytes", "at start", PT_COLUMN_BYTES},
    [PEAK_TIME] = {"peak_ns", "peak time", PT_COLUMN_DURATION, 1},
    [PID] = {"pid", "pid", PT_COLUMN_ID},
    [RANK] = {"rank", NULL, PT_COLUMN_ID},
    [PROCESS_NAME] = {NULL, "process", PT_COLUMN_TEXT, .style = PT_ACCENT},
};

static struct arguments {
    int format, sort;
    uint64_t top;
    struct pt_reading reading;
} arguments = {.top = PT_TOP_UNSET};

struct report {
    struct pt_heap_profile profile;
    struct pt_label label;
};

static const char *sort_name(size_t index)
{
    static const char *const names[] = {"peak",      "peak_blocks", "end", "end_blocks",
                                        "allocated", "allocations", NULL};
    return names[index];
}

/* Takes a key's name in JSON too. */
static bool parse_sort(const struct pt_option *option, const char *value, void *field)
{
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        if (!strcmp(value, function_columns[i].key))
            value = sort_name(i);
    return pt_parse_choice(option, value, field);
}

static const struct pt_option options[] = {
    {"sort", 's', "KEY", "the order of the rows (peak)", parse_sort,
     offsetof(struct arguments, sort), .choice = sort_name},
    {"top", 'n', "N", "only the first N functions (30 in text, else all; 0 for all)",
     pt_parse_count, offsetof(struct arguments, top), PT_ACCEPTS_COUNT},
    {"only-new", 0, NULL, "leave out the blocks from before --from", pt_parse_flag,
     offsetof(struct arguments, reading.input.only_new_blocks)},
    {0},
};

static uint64_t figure_of(const struct pt_heap_use *use, size_t figure)
{
    const uint64_t figures[FIGURE_COUNT] = {use->at_peak.bytes,   use->at_peak.blocks,
                                            use->at_end.bytes,    use->at_end.blocks,
                                            use->allocated.bytes, use->allocated.blocks};
    return figures[figure];
}

static int compare_rows(const void *left, const void *right)
{
    const struct pt_function_heap *a = left, *b = right;
    const size_t keys[] = {(size_t)arguments.sort, ALLOCATED_BYTES};
    for (size_t i = 0; i < PT_COUNT_OF(keys); i++)
        if (figure_of(&a->use, keys[i]) != figure_of(&b->use, keys[i]))
            return figure_of(&a->use, keys[i]) > figure_of(&b->use, keys[i]) ? -1 : 1;
    return (uintptr_t)a->function < (uintptr_t)b->function ? -1 : 1;
}

static void fill_figures(const struct pt_heap_use *use, struct pt_cell *cells)
{
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        cells[i].number = figure_of(use, i);
}

static void fill_function(void *context, size_t index, struct pt_cell *cells)
{
    struct report *report = context;
    const struct pt_function *function = report->profile.functions[index].function;
    fill_figures(&report->profile.functions[index].use, cells);
    if (!function) {
        for (size_t i = NAME + 1; i < MUTED; i++)
            cells[i].absent = true;
        cells[NAME].text = cells[SHOWN_NAME].text = "(no function)";
        return;
    }
    pt_function_fill(function, 0, &cells[NAME], &report->label);
    cells[MUTED].number = function->muted;
    cells[SHOWN_NAME].text = report->label.name;
    cells[PLACE].text = report->label.place;
}

static void fill_process(void *context, size_t index, struct pt_cell *cells)
{
    const struct pt_process_heap *row = &((struct report *)context)->profile.processes[index];
    int64_t rank = row->process->identity->rank;
    fill_figures(&row->use, cells);
    cells[EARLIER_BYTES].number = row->earlier.bytes;
    cells[PEAK_TIME].number = row->peak_ns;
    cells[PID].number = row->process->identity->pid;
    cells[RANK] = (struct pt_cell){.number = (uint64_t)rank, .absent = rank < 0};
    cells[PROCESS_NAME].text = row->process->name;
}

static bool has_earlier_blocks(const struct pt_heap_profile *profile)
{
    for (size_t i = 0; i < profile->process_count; i++)
        if (profile->processes[i].earlier.bytes)
            return true;
    return false;
}

static void print_text(const struct pt_table *functions, const struct pt_table *processes,
                       const struct report *report, const struct pt_trace *trace)
{
    if (!report->profile.process_count) {
        puts("No allocations. PYTRACE_EVENTS=memory records them.");
        return;
    }
    pt_table_print_text(functions);
    if (functions->row_count < report->profile.function_count)
        printf("%zu of %s shown; --top 0 shows all.\n", functions->row_count,
               pt_show_counted(report->profile.function_count, "function", "functions").text);
    putchar('\n');
    pt_table_print_text(processes);
    puts("\nA function's figures leave out its callees. The peak is each process's own.");
    if (has_earlier_blocks(&report->profile))
        puts("A process's peak and end include what was live at --from; --only-new leaves that "
             "out.");
    if (report->label.marks & PT_MARK_MUTED)
        puts("~ Muted while it ran; what it allocated after that counts as its callers'.");
    if (trace->truncated)
        puts("Events are missing from this trace, so any figure may be wrong.");
}

static void print_report(struct report *report, const struct pt_trace *trace)
{
    uint64_t top = pt_reading_top(arguments.top, arguments.format);
    struct pt_table functions = {function_columns, PT_COUNT_OF(function_columns),
                                 MIN(top, report->profile.function_count), fill_function, report};
    struct pt_column columns[PT_COUNT_OF(process_columns)];
    memcpy(columns, process_columns, sizeof columns);
    if (!has_earlier_blocks(&report->profile))
        columns[EARLIER_BYTES].heading = NULL;
    struct pt_table processes = {columns, PT_COUNT_OF(process_columns),
                                 report->profile.process_count, fill_process, report};
    struct pt_json json = {0};
    if (arguments.format == PT_REPORT_TEXT) {
        print_text(&functions, &processes, report, trace);
        return;
    }
    if (!report->profile.process_count)
        pt_say("no allocations; PYTRACE_EVENTS=memory records them");
    if (arguments.format == PT_REPORT_CSV) {
        pt_table_print_csv(&functions);
        return;
    }
    pt_json_begin(&json, NULL, '{');
    pt_common_keys_print(trace, &json);
    pt_table_print_json(&processes, &json, "processes");
    pt_table_print_json(&functions, &json, "functions");
    pt_json_end(&json, '}');
}

static enum pt_exit report_memory(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    struct report report = {pt_heap_profile_build(input)};
    pt_sort(report.profile.functions, report.profile.function_count,
            sizeof *report.profile.functions, compare_rows);
    print_report(&report, input->trace);
    pt_heap_profile_release(&report.profile);
    pt_label_release(&report.label);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_memory_command = {
    .name = "memory",
    .summary = "show which functions allocated the memory",
    .usage = "[OPTIONS] [TRACE...]",
    .description = "Shows what each function allocated, and how much of that was live at the peak\n"
                   "and at the end. Record with PYTRACE_EVENTS=memory.",
    .examples = "pytrace memory\n"
                "pytrace memory --include @app --sort allocated\n"
                "pytrace memory --from 10s --to 60s --sort end",
    .options = (const struct pt_option_group[]){{"Options", options, &arguments},
                                                {NULL, pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = report_memory,
};
