/* The report of `tree --call`: where one call's elapsed time went. */
#pragma once

#include "viewer/report/tree.h"

/* Replays the input, which must have a scope. It uses the rules' threshold and shows_all_frames. */
void pt_call_tree_report(FILE *out, struct pt_input *input, enum pt_report_format format,
                         struct pt_tree_rules rules);
