/* What a report says of processes that had not ended when it was made. */
#pragma once

#include "viewer/output/json.h"
#include "viewer/replay/replay.h"

/* The lines that begin a text report: deadlocks, that processes are running, and where the threads
 * of killed ones were. It prints nothing if all ended cleanly. Returns whether it listed calls
 * that were open for an unknown time. */
bool pt_unfinished_print_text(FILE *out, const struct pt_input *input);

/* The key `unfinished_threads`, which has all the threads of the killed ones, and `deadlocks`. */
void pt_unfinished_print_json(const struct pt_input *input, struct pt_json *json);
