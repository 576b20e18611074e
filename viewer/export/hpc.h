/* How the tools of high-performance computing see a job: nodes with threads, and named timers. */
#pragma once

#include "viewer/analysis/profile.h"

/* A node is a rank with all of its processes, or one process that has no rank; those come last. */
struct pt_nodes {
    uint64_t node, thread; /* of the thread last placed, each from 0 */
    bool renumbered;       /* some rank is not its own node's number */

    bool is_dense;
    uint64_t next_ranked, next_unranked;
    const struct pt_process *process;
};

/* A rank's node has its number, unless `dense` is set and the selected ranks have gaps. */
struct pt_nodes pt_nodes_begin(const struct pt_input *input, bool dense);

/* Call it for each thread, in the order of the replay. */
void pt_nodes_place(struct pt_nodes *nodes, const struct pt_thread *thread);

/* False means that no thread was placed, and that it has said that there is nothing to write. */
bool pt_nodes_found_any(const struct pt_nodes *nodes);

/* "work [{app.py} {7}]", on one line and with no double quote. `column` follows the line number.
 * The caller frees it. */
char *pt_timer_name(const struct pt_function *function, const char *column);

/* By function, a name as pt_timer_name gives it, but one that no other function has even without
 * its place: TAU's `pprof` strips the place, and adds up the rows that are then alike. Free them
 * with pt_timer_names_free. */
char **pt_timer_names_unique(const struct pt_functions *functions);
void pt_timer_names_free(char **names, const struct pt_functions *functions);

/* TAU's first timer, which spans the thread. The row has no function. */
#define PT_TAU_APPLICATION ".TAU application"
struct pt_profile_row pt_application_row(const struct pt_thread_times *times);
