/* Puts every process on one time axis. */
#pragma once

#include "viewer/trace/trace.h"

/* A later time than this, about 146 years, can only come from damage. */
#define PT_TIME_MAX ((uint64_t)1 << 62)

/* Sets the trace's start and duration, and each process's shift, start and end. The processes of
 * one run on one host share a monotonic clock; those clocks are aligned by wall-clock anchors. */
void pt_clocks_align(struct pt_trace *trace);
