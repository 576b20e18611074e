#include "viewer/analysis/log.h"
#include "viewer/base/memory.h"
#include "viewer/commands/reading.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"
#include "viewer/report/common_keys.h"

#include <inttypes.h>
#include <stdio.h>

static struct arguments {
    int format;
    struct pt_reading reading;
} arguments;

/* Escaped once, since a function comes in many rows. */
struct names {
    char *name, *where;
    uint32_t line;
};

struct printer {
    const struct pt_functions *functions;
    enum pt_escape style;
    struct names *names; /* by function */
    struct pt_json json;
};

static const struct names *names_of(struct printer *printer, uint32_t index)
{
    struct names *names = &printer->names[index];
    const struct pt_function *function = &printer->functions->items[index];
    if (names->name)
        return names;
    const char *where = *function->file ? function->file : function->module;
    bool has_place = index != PT_NO_FUNCTION && function->kind != PT_KIND_LABEL;
    names->name = pt_escape(index == PT_NO_FUNCTION ? "" : function->name, printer->style);
    names->where = pt_escape(has_place ? where : "", printer->style);
    names->line = has_place ? function->line : 0;
    return names;
}

static void print_text(const struct pt_log_record *record, const struct names *own,
                       const struct names *caller)
{
    printf("%4" PRIu64 ".%09" PRIu64 " %7" PRIu32 " %7" PRIu32 "  %-13s %s",
           record->time_ns / PT_NS_PER_SECOND, record->time_ns % PT_NS_PER_SECOND,
           record->thread->process->identity->pid, record->thread->recorded->tid, record->event,
           *own->name ? own->name : "-");
    if (*caller->name)
        printf(" <- %s", caller->name);
    if (record->is_memory && !record->bytes && strstr(record->event, "free"))
        printf("  ? B at %#llx", strtoull(record->value1.text, NULL, 10));
    else if (record->is_memory)
        printf("  %+" PRId64 " B at %#llx", record->bytes, strtoull(record->value1.text, NULL, 10));
    else if (strcmp(record->value1.text, "0") != 0 || !strcmp(record->event, "counter"))
        printf("  %s", record->value1.text);
    putchar('\n');
}

static void print_csv(const struct pt_log_record *record, const struct names *own,
                      const struct names *caller)
{
    printf("%" PRIu64 ",%s,%" PRId64 ",%s,%s,%s,%" PRIu32 ",%s,%s,%" PRIu32 ",%" PRIu32 ",%" PRIu32
           "\n",
           record->time_ns, record->value1.text, record->bytes, record->event, own->name,
           own->where, own->line, caller->name, caller->where, caller->line,
           record->thread->process->identity->pid, record->thread->recorded->tid);
}

static void print_json(struct pt_json *json, const struct pt_log_record *record,
                       const struct names *own, const struct names *caller)
{
    pt_json_raw(json, NULL, "");
    printf("{\"time\": %" PRIu64 ", \"value1\": %s, \"value2\": %" PRId64 ", \"event\": \"%s\", "
           "\"name\": %s, \"mod\": %s, \"lineno\": %" PRIu32 ", \"from_name\": %s, "
           "\"from_mod\": %s, \"from_line\": %" PRIu32 ", \"pid\": %" PRIu32 ", \"tid\": %" PRIu32
           "}",
           record->time_ns, *record->value1.text ? record->value1.text : "null", record->bytes,
           record->event, own->name, own->where, own->line, caller->name, caller->where,
           caller->line, record->thread->process->identity->pid, record->thread->recorded->tid);
}

static bool print_record(void *context, const struct pt_log_record *record)
{
    struct printer *printer = context;
    struct names own = *names_of(printer, record->function);
    const struct names *caller = names_of(printer, record->caller);
    if (record->text)
        own.name = pt_escape(record->text, printer->style);
    if (arguments.format == PT_REPORT_TEXT)
        print_text(record, &own, caller);
    else if (arguments.format == PT_REPORT_CSV)
        print_csv(record, &own, caller);
    else
        print_json(&printer->json, record, &own, caller);
    if (record->text)
        free(own.name);
    return !ferror(stdout);
}

static void print_head(struct printer *printer, const struct pt_trace *trace)
{
    if (arguments.format == PT_REPORT_TEXT) {
        printer->style = PT_ESCAPE_TERMINAL;
        printf("%14s %7s %7s  %-13s %s\n", "seconds", "pid", "tid", "event",
               "function <- caller  value");
    } else if (arguments.format == PT_REPORT_CSV) {
        printer->style = PT_ESCAPE_CSV;
        puts("time,value1,value2,event,name,mod,lineno,from_name,from_mod,from_line,pid,tid");
    } else {
        printer->style = PT_ESCAPE_JSON;
        pt_json_begin(&printer->json, NULL, '{');
        pt_json_begin(&printer->json, "events", '[');
    }
}

/* The columns are another tool's, and have no room for a mark. */
static void say_muted(const struct printer *printer)
{
    for (size_t i = 0; i < printer->functions->count; i++)
        if (printer->names[i].name && printer->functions->items[i].muted)
            pt_say("%s was muted while it ran, so its later calls are missing",
                   printer->functions->items[i].name);
}

static enum pt_exit list_events(char **paths)
{
    enum pt_exit status = pt_reading_open(&arguments.reading, paths);
    if (status != PT_EXIT_DONE)
        return status;
    struct pt_input *input = &arguments.reading.input;
    struct printer printer = {&input->trace->functions};
    printer.names = pt_alloc(printer.functions->count, sizeof *printer.names);
    print_head(&printer, input->trace);
    if (!pt_log_replay(input, print_record, &printer)) {
        status = PT_EXIT_FAILED;
    } else if (arguments.format == PT_REPORT_JSON) {
        /* Last, since the replay may find that events are missing. */
        pt_json_end(&printer.json, ']');
        pt_common_keys_print(input->trace, &printer.json);
        pt_json_end(&printer.json, '}');
    }
    fflush(stdout);
    say_muted(&printer);
    for (size_t i = 0; i < printer.functions->count; i++) {
        free(printer.names[i].name);
        free(printer.names[i].where);
    }
    free(printer.names);
    return pt_trace_close(input->trace, status);
}

const struct pt_command pt_events_command = {
    .name = "events",
    .summary = "list each event with its caller",
    .usage = "[OPTIONS] [TRACE...]",
    .description = "Lists every call, return, line, allocation and other event, one thread after\n"
                   "another. The CSV has cpyquickhelper's columns, then pid and tid.",
    .examples = "pytrace events --from 1.5s --to 1.501s\n"
                "pytrace events --format csv > events.csv",
    .options = (const struct pt_option_group[]){{"Options", pt_format_options, &arguments.format},
                                                PT_READING_GROUPS(arguments.reading),
                                                {0}},
    .run = list_events,
};
