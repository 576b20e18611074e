/* A run: its id and its directory, and how processes hand them to their descendants. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* "ID:DIRECTORY". It is the tracer's own, and no setting. */
#define PT_RUN_VARIABLE "PYTRACE_RUN"
#define PT_RUN_ID_MAX 64
#define PT_HOST_MAX 65

struct pt_run {
    char id[PT_RUN_ID_MAX];   /* letters, digits, '-' and '_' */
    char directory[PATH_MAX]; /* absolute */
};

/* Joins the run in the environment, unless there is none or `output` names another directory. */
bool pt_run_join(struct pt_run *run, const char *output);

/* Starts a run. `output` is PYTRACE_OUTPUT, or NULL. Creates nothing. False sets errno. */
bool pt_run_begin(struct pt_run *run, const char *output);

/* Puts the run into the environment, and makes a PYTRACE_OUTPUT or PYTRACE_BUFFERS that is set
 * there absolute. False sets errno. */
bool pt_run_export(const struct pt_run *run);

/* The launcher's rank for this process, or -1. */
int64_t pt_run_rank(void);

/* The host's name, with anything but letters, digits, '-' and '_' replaced if `for_file_name`. */
void pt_run_host(char host[PT_HOST_MAX], bool for_file_name);
