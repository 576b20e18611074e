/* Applies PYTRACE_ARGS to functions, and reports the parts of it that fit none. */
#pragma once

#include "agent/sources/arguments/plans.h"
#include "agent/sources/source.h"

/* Fills in what the list asks of a function. False if that is nothing. */
bool pt_arguments_choose(const char *list, const struct pt_new_function *function,
                         struct pt_argument_plan *plan);

/* At the end of a run's first process: names each pattern that matched no function, and each name
 * that no matching function had. */
void pt_arguments_report_unmatched(const char *list);
