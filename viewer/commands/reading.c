#include "viewer/commands/reading.h"

#include "viewer/analysis/frame_waits.h"
#include "viewer/base/memory.h"
#include "viewer/replay/cost_model.h"
#include "viewer/replay/scope_search.h"

#include <inttypes.h>

#define TEXT_ROWS 30

static const char *format_name(size_t index)
{
    static const char *const names[] = {
        [PT_REPORT_TEXT] = "text", [PT_REPORT_JSON] = "json", [PT_REPORT_CSV] = "csv", NULL};
    return names[index];
}

const struct pt_option pt_format_options[] = {
    {"format", 'f', "FORMAT", "the report's form", pt_parse_choice, .choice = format_name},
    {0},
};

const struct pt_option pt_raw_options[] = {
    {"raw", 0, NULL, "in text, show times as measured, with the cost of tracing", pt_parse_flag,
     offsetof(struct pt_reading, raw)},
    {0},
};

const struct pt_option pt_reading_options[] = {
    {"run", 0, "ID|all", "which of a directory's runs to read (the newest)", pt_parse_text,
     offsetof(struct pt_reading, run), "a run's id, or all"},
    {"jobs", 'j', "N", "threads that read the trace (one a core)", pt_parse_positive,
     offsetof(struct pt_reading, input.jobs), PT_ACCEPTS_POSITIVE},
    {0},
};

enum pt_exit pt_reading_open(struct pt_reading *reading, char *const *paths)
{
    const struct pt_selection *selection = &reading->input.selection;
    if (selection->to.base && selection->from.base == selection->to.base &&
        selection->from.ns >= selection->to.ns) {
        pt_say("--from must be earlier than --to");
        return PT_EXIT_USAGE;
    }
    reading->input.trace = pt_trace_open(paths, reading->run);
    if (!reading->input.trace)
        return PT_EXIT_FAILED;
    if (!selection->call.origin || pt_scope_search(&reading->input))
        return PT_EXIT_DONE;
    pt_trace_close(reading->input.trace, PT_EXIT_FAILED);
    reading->input.trace = NULL;
    return PT_EXIT_FAILED;
}

bool pt_reading_require_waits(const struct pt_reading *reading, const char *option,
                              const char *value)
{
    const struct pt_trace *trace = reading->input.trace;
    const struct pt_process *lacking = pt_input_process_without_waits(&reading->input);
    if (!lacking)
        return true;
    bool some_have_waits = false;
    for (size_t i = 0; i < trace->process_count; i++)
        some_have_waits |= trace->processes[i].records_waits;
    if (some_have_waits)
        pt_say("%s %s needs waits, which process %" PRIu32 " did not record; --pid selects others",
               option, value, lacking->identity->pid);
    else
        pt_say("%s %s needs waits, which run %s did not record; record it again, with waits in "
               "PYTRACE_EVENTS",
               option, value, trace->run);
    return false;
}

bool pt_reading_corrects(const struct pt_reading *reading, enum pt_report_format format)
{
    return format == PT_REPORT_TEXT && !reading->raw && pt_cost_is_known(reading->input.trace);
}

uint64_t pt_reading_top(uint64_t top, enum pt_report_format format)
{
    if (top == PT_TOP_UNSET && format == PT_REPORT_TEXT)
        return TEXT_ROWS;
    return top ? top : UINT64_MAX;
}

bool pt_parse_sort_key(const struct pt_option *option, const char *value, void *field)
{
    const char *suffix = strrchr(value, '_');
    char *name = suffix && !strcmp(suffix, "_ns") ? pt_format("%.*s", (int)(suffix - value), value)
                                                  : pt_strdup(value);
    bool known = pt_parse_choice(option, name, field);
    free(name);
    return known;
}
