/* What the filters and PYTRACE_LINES say of a function. */
#pragma once

#include "agent/record/symbol_table.h"
#include "format/config/config.h"

/* As a recording begins. */
void pt_function_filter_start(const struct pt_config *recording);

bool pt_function_filter_keeps(const struct pt_symbol *symbol);
bool pt_function_filter_times_lines(const struct pt_symbol *symbol);

/* Notes that `@profile` was used, so that it is not reported as unmatched. */
void pt_function_filter_note_decorator(void);

/* At the end of a run's first process: names each pattern that no function has matched. */
void pt_function_filter_report_unmatched(void);

/* For a source that chooses functions by a list of its own: the recording's settings, whether one
 * pattern matches, and a way to tell the user of a part of the list that had no effect. */
const struct pt_settings *pt_function_filter_settings(void);
bool pt_function_filter_matches(struct pt_text pattern, const struct pt_symbol *symbol);
void pt_function_filter_report(const char *format, ...) __attribute__((format(printf, 1, 2)));
