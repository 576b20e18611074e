/* Tells apart jobs that were given the same run id, with no knowledge of their launcher.
 *
 * A rank starts when a process under a launcher begins a run; whatever that process forks, spawns
 * or execs is part of the same start. If a rank starts again after it has ended, the files hold two
 * runs, which are named ID+1 and ID+2. Starts of one rank that overlap in time are one run. */
#pragma once

#include "viewer/trace/candidate.h"

#define PT_RESTART_MARK "+"

/* Renames the runs in the candidates' identities where a rank started again. Sets `is_duplicate` on
 * the first file of each start that overlaps an earlier start of the same rank and command. */
void pt_restarts_separate(struct pt_candidate *candidates, size_t candidate_count);

/* Whether `run` is `wanted`, or one of the runs that `wanted` was separated into. */
bool pt_restarts_include(const char *wanted, const char *run);
