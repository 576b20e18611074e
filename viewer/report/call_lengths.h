/* The histogram of the lengths of calls. `lengths` is as in a pt_single_calls. */
#pragma once

#include "viewer/output/json.h"

/* At least one count must not be 0. */
void pt_call_lengths_print_text(FILE *out, const uint64_t *lengths);

/* An array of the ranges that are not empty. */
void pt_call_lengths_print_json(struct pt_json *json, const char *key, const uint64_t *lengths);
