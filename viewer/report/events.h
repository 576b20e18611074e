/* The report of `events`: a row for each entry, exit and other event. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/replay/replay.h"

/* Replays the input, and writes rows as they come. Returns false after saying why it failed. */
bool pt_events_report(FILE *out, struct pt_input *input, enum pt_report_format format);
