/* The report of `check`: what is damaged in a trace. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/replay/replay.h"

/* Replays the input, so that every chunk is verified. */
void pt_check_report(FILE *out, struct pt_input *input, enum pt_report_format format);
