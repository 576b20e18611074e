/* What identifies a run in its files. A run is a traced program with all of its descendants, or a
 * launcher's job with all of its ranks. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define PT_RUN_ID_MAX 64

/* The moment at which a process under a launcher began the run, rather than joined it, and that
 * process's rank. Its descendants inherit both. They are 0 in a run that began outside a launcher.
 * Readers use them to separate two jobs that got the same id. */
struct pt_rank_start {
    uint64_t unix_ns, rank;
};

/* Makes the id of a run that this process begins outside a launcher: DATE-TIME-PID-FRACTION.
 * `short_id` lacks the fraction of a second, and names the default directory. */
void pt_run_id_generate(char id[PT_RUN_ID_MAX], char short_id[PT_RUN_ID_MAX]);

/* The pid in an id from pt_run_id_generate. It is 0 for a launcher's job, whose id has none. */
pid_t pt_run_starter(const char *id);
