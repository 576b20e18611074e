/* What processes and threads are called. The caller frees returned strings. */
#pragma once

#include "viewer/trace/trace.h"

/* The command line, quoted as for a shell. */
char *pt_command_line(const struct pt_identity *identity);

/* One argument, quoted if a shell needs that. */
char *pt_shell_quote(const char *argument);

/* The keys, which are strings, with `separator` between them. */
char *pt_join_keys(const struct pt_keys *keys, const char *separator);

/* Names each process and thread that has no name entry, and gives each its track. */
void pt_names_complete(struct pt_trace *trace);

/* For a timeline: the name, with the rank, and the real pid or tid where the track differs. */
char *pt_process_title(const struct pt_process *process);
char *pt_thread_title(const struct pt_thread *thread);
