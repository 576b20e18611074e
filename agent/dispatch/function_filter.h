/* What the filters and PYTRACE_LINES say of a function. */
#pragma once

#include "agent/record/symbol_table.h"

enum pt_choice {
    PT_CHOICE_DROP,
    PT_CHOICE_CALLS,
    PT_CHOICE_LINES, /* and its calls, whatever the filters say */
};

enum pt_choice pt_choice_make(const struct pt_symbol *symbol);

/* Tells that `@profile` was put to use. */
void pt_function_filter_note_decorator(void);

/* At the end of a run's first process: names each pattern that no function has matched. */
void pt_function_filter_report_unmatched(void);
