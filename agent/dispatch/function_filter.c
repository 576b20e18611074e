#include "agent/dispatch/function_filter.h"

#include "agent/os/message.h"
#include "agent/record/record.h"
#include "agent/session/config.h"
#include "agent/storage/run_state.h"
#include "format/config/pattern.h"

#include <stdio.h>

enum list {
    INCLUDE,
    EXCLUDE,
    LINES,
    LIST_COUNT,
};

/* Later ones work, but are not reported. */
#define TRACKED_PER_LIST (63 / LIST_COUNT)
#define FILTER_FILE_BIT ((uint64_t)1 << 63)

static const char *const variables[LIST_COUNT] = {"PYTRACE_INCLUDE", "PYTRACE_EXCLUDE",
                                                  "PYTRACE_LINES"};

static const char *patterns_of(enum list list)
{
    const struct pt_settings *settings = &pt_config.settings;
    const char *const lists[LIST_COUNT] = {settings->include, settings->exclude, settings->lines};
    return lists[list] ?: "";
}

static uint64_t bit_of(enum list list, unsigned place)
{
    return place < TRACKED_PER_LIST ? (uint64_t)1 << (list * TRACKED_PER_LIST + place) : 0;
}

/* With no subject, it looks for the decorator. */
static bool matches(enum list list, const struct pt_pattern_subject *subject)
{
    const char *patterns = patterns_of(list);
    struct pt_text item;
    bool found = false;
    for (unsigned place = 0; pt_patterns_take(&patterns, &item); place++)
        if (subject ? pt_pattern_match(item, subject) : pt_pattern_is_decorator(item)) {
            pt_run_state_add_matches(bit_of(list, place));
            found = true;
        }
    return found;
}

static bool is_our_package(struct pt_text module)
{
    size_t size = strlen("pytrace");
    return module.size >= size && !memcmp(module.bytes, "pytrace", size) &&
           (module.size == size || module.bytes[size] == '.');
}

static bool passes_filter_file(const struct pt_symbol *symbol)
{
    struct pt_text name = symbol->name;
    const char *dot = memrchr(name.bytes, '.', name.size);
    if (dot)
        name = (struct pt_text){dot + 1, (size_t)(name.bytes + name.size - dot - 1)};
    bool passes = pt_filter_file_keeps(pt_config.filter, name, symbol->file);
    if (passes)
        pt_run_state_add_matches(FILTER_FILE_BIT);
    return passes;
}

enum pt_choice pt_choice_make(const struct pt_symbol *symbol)
{
    const struct pt_settings *settings = &pt_config.settings;
    const struct pt_pattern_subject subject = {symbol->name,  symbol->module,
                                               symbol->file,  pt_text_of(pt_config.directory),
                                               symbol->group, pt_text_of(pt_config.pattern_base)};
    bool is_python = symbol->kind == PT_KIND_PYTHON;
    if (is_our_package(symbol->module))
        return PT_CHOICE_DROP;
    bool included = !settings->include || matches(INCLUDE, &subject);
    bool excluded = matches(EXCLUDE, &subject);
    if (is_python && matches(LINES, &subject))
        return PT_CHOICE_LINES;
    bool passes = !pt_config.filter || passes_filter_file(symbol);
    bool kept =
        included && !excluded && passes && (!is_python || settings->sources & PT_SOURCE_BIT(calls));
    return kept ? PT_CHOICE_CALLS : PT_CHOICE_DROP;
}

void pt_function_filter_note_decorator(void)
{
    matches(LINES, NULL);
}

static void report(const char *variable, struct pt_text item, const char *verb)
{
    char note[256];
    snprintf(note, sizeof note, "%s: '%.*s' %s no function that ran", variable,
             (int)(item.size < 160 ? item.size : 160), item.bytes, verb);
    pt_record_note(PT_NOTE_INFO, note);
    if (!pt_config.settings.quiet && !pt_config.starts_late)
        pt_message("%s", note);
}

void pt_function_filter_report_unmatched(void)
{
    if (!pt_run_state_is_ours())
        return;
    uint64_t matched = pt_run_state_add_matches(0);
    for (enum list list = 0; list < LIST_COUNT; list++) {
        const char *patterns = patterns_of(list);
        struct pt_text item;
        for (unsigned place = 0; pt_patterns_take(&patterns, &item); place++)
            if (bit_of(list, place) & ~matched)
                report(variables[list], item, "matched");
    }
    if (pt_config.filter && !(matched & FILTER_FILE_BIT))
        report(PT_FILTER_VARIABLE, pt_text_of(pt_config.settings.filter), "kept");
}
