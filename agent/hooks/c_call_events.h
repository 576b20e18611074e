/* Sees the calls that Python code makes to functions that are written in C. */
#pragma once

/* In the current interpreter. */
void pt_c_call_events_start(void);

/* Before the hooks are removed. */
void pt_c_call_events_stop(void);
