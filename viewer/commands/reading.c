#include "viewer/commands/reading.h"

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

const struct pt_option pt_reading_options[] = {
    {"run", 0, "ID|all", "which of a directory's runs to read (the newest)", pt_parse_text,
     offsetof(struct pt_reading, run), "a run's id, or all"},
    {"jobs", 'j', "N", "threads that decode the trace (one a core)", pt_parse_positive,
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
    return reading->input.trace ? PT_EXIT_DONE : PT_EXIT_FAILED;
}

void pt_reading_print_json(const struct pt_trace *trace, struct pt_json *json)
{
    pt_json_begin(json, "settings", '{');
    for (size_t i = 0; i < trace->setting_count; i++)
        pt_json_text(json, trace->settings[i].name, trace->settings[i].value);
    pt_json_end(json, '}');
    pt_json_count(json, "lost_events", trace->lost_events);
    pt_json_bool(json, "truncated", trace->truncated);
}
