/* What the commands that read a trace share: their options, and parts of their reports. */
#pragma once

#include "viewer/commands/command.h"
#include "viewer/output/table.h"
#include "viewer/replay/replay.h"

/* Zero-initialized, it has the defaults. */
struct pt_reading {
    const char *run;
    struct pt_input input;
};

extern const struct pt_option pt_format_options[];  /* target: an int, enum pt_report_format */
extern const struct pt_option pt_reading_options[]; /* target: a struct pt_reading */

/* The option groups of a command that reads calls. */
#define PT_READING_GROUPS(reading)                                                                 \
    {"Selection", pt_selection_options, &(reading).input.selection},                               \
    {                                                                                              \
        "Reading", pt_reading_options, &(reading)                                                  \
    }

/* Opens input.trace, to be closed with pt_trace_close. Any status but PT_EXIT_DONE is the one to
 * exit with, and its reason has been said. */
enum pt_exit pt_reading_open(struct pt_reading *reading, char *const *paths);

/* Writes the keys that every JSON report has: settings, lost_events and truncated. */
void pt_reading_print_json(const struct pt_trace *trace, struct pt_json *json);
