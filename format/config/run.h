/* A run: its id and its directory, and how processes hand them to their descendants. */
#pragma once

#include "format/config/launchers.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* "ID:DIRECTORY". It is the tracer's own, and no setting. */
#define PT_RUN_VARIABLE "PYTRACE_RUN"
#define PT_HOST_MAX 65

/* One start of a rank: the moment at which a process under a launcher began the run, rather than
 * joined it. Its descendants inherit this. All zero in a run that began outside a launcher. */
struct pt_rank_start {
    uint64_t unix_ns, rank;
};

struct pt_run {
    char id[PT_RUN_ID_MAX];   /* letters, digits, '-' and '_' */
    char directory[PATH_MAX]; /* absolute */
    /* Outside a launcher, the directory with its {rank} and {host} left for ranks to come. Empty if
     * it has neither. */
    char for_ranks[PATH_MAX];
    struct pt_rank_start rank_start;
};

/* Joins the run in the environment, unless there is none or `output` names another directory. */
bool pt_run_join(struct pt_run *run, const char *output);

/* Starts a run, which in a launcher's job step is the same for all ranks. `output` is
 * PYTRACE_OUTPUT, or NULL. Creates nothing. False sets errno. */
bool pt_run_begin(struct pt_run *run, const char *output);

enum pt_announcer {
    PT_ANNOUNCER_CREATOR, /* whoever creates the directory */
    PT_ANNOUNCER_SELF,    /* rank 0's first traced process */
    PT_ANNOUNCER_OTHER,
};

/* Who is to say where the trace goes. PT_ANNOUNCER_SELF leaves a mark in the environment, so that
 * descendants get another answer. */
enum pt_announcer pt_run_claim_announcement(const struct pt_run *run);

/* Puts the run into the environment, and makes the paths among the settings that are
 * there absolute. False sets errno. */
bool pt_run_export(const struct pt_run *run);

/* The host's name, with anything but letters, digits, '-' and '_' replaced if `for_file_name`. */
void pt_run_host(char host[PT_HOST_MAX], bool for_file_name);
