#include "viewer/commands/reading.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"

#include <stdio.h>
#include <stdlib.h>

static struct {
    int format;
    struct pt_reading reading;
} arguments;

static const struct pt_column columns[] = {
    {"file", NULL, PT_COLUMN_PATH},
    {"what", NULL, PT_COLUMN_TEXT},
};

static void fill_row(void *trace, size_t index, struct pt_cell *cells)
{
    cells[0].text = ((struct pt_trace *)trace)->damage[index].file;
    cells[1].text = ((struct pt_trace *)trace)->damage[index].what;
}

static void print_text(const struct pt_trace *trace)
{
    for (size_t i = 0; i < trace->damage_count; i++) {
        char *file = pt_escape(trace->damage[i].file, PT_ESCAPE_TERMINAL);
        printf("%s: %s\n", file, trace->damage[i].what);
        free(file);
    }
    if (trace->damage_count)
        printf("damaged: %s%s\n", trace->damage_overflowed ? "more than " : "",
               pt_show_counted(trace->damage_count, "fault", "faults").text);
    else
        printf("ok: %s in %s of %s\n", pt_show_counted(trace->events, "event", "events").text,
               pt_show_counted(trace->thread_count, "thread", "threads").text,
               pt_show_counted(trace->process_count, "process", "processes").text);
}

static enum pt_exit check(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_trace *trace = arguments.reading.input.trace;
    pt_replay(&arguments.reading.input, &(struct pt_sink){.leave = pt_sink_ignore_leave});

    struct pt_table table = {columns, PT_COUNT_OF(columns), trace->damage_count, fill_row, trace};
    struct pt_json json = {0};
    if (arguments.format == PT_REPORT_JSON) {
        pt_json_begin(&json, NULL, '{');
        pt_json_bool(&json, "ok", !trace->damage_count);
        pt_json_count(&json, "events", trace->events);
        pt_common_keys_print(trace, &json);
        pt_table_print_json(&table, &json, "damage");
        pt_json_end(&json, '}');
    } else if (arguments.format == PT_REPORT_CSV) {
        pt_table_print_csv(&table);
    } else {
        print_text(trace);
    }
    return pt_trace_close(trace, status);
}

const struct pt_command pt_check_command = {
    .name = "check",
    .summary = "read a whole trace, and list what is damaged",
    .usage = "[OPTIONS] [TRACE...]",
    .description =
        "Verifies every checksum and decodes every event. It lists what is damaged, and\n"
        "then exits with 3. The trace of a program that was killed is not damaged.",
    .examples = "pytrace check --run all my-trace",
    .options = (const struct pt_option_group[]){{"Options", pt_format_options, &arguments.format},
                                                {NULL, pt_reading_options, &arguments.reading},
                                                {0}},
    .run = check,
};
