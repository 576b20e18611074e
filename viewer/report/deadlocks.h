/* What a report says of threads that are deadlocked. */
#pragma once

#include "viewer/output/json.h"
#include "viewer/replay/replay.h"

/* The lines that begin a text report. It prints nothing if there is no deadlock. */
void pt_deadlocks_print_text(FILE *out, const struct pt_input *input);

/* The key `deadlocks`, which is null for a trace that lacks the source `waits`. */
void pt_deadlocks_print_json(const struct pt_input *input, struct pt_json *json);
