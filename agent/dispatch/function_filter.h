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
