/* A call's arguments as one piece of text, for a table's cell. The caller frees it. Both functions
 * return NULL for a call that has no recorded arguments. */
#pragma once

#include "viewer/analysis/single_calls.h"

/* As in: symbol='ACME', days=3. It is not yet escaped. */
char *pt_call_arguments_text(const struct pt_functions *functions,
                             const struct pt_call_argument *arguments, size_t count);

/* A JSON object. */
char *pt_call_arguments_json(const struct pt_functions *functions,
                             const struct pt_call_argument *arguments, size_t count);
