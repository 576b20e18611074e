/* The keys that every JSON report has: settings, lost_events and truncated. */
#pragma once

#include "viewer/output/json.h"
#include "viewer/trace/trace.h"

void pt_common_keys_print(const struct pt_trace *trace, struct pt_json *json);
