/* The part of the source `waits` that is about locks, conditions, queues, futures and joins. */
#pragma once

#include "agent/sources/source.h"

/* These are as in struct pt_source. */
void pt_locks_start(const struct pt_source_start *setup);
void pt_locks_stop(void);
void pt_locks_on_fork(void);
extern const struct pt_watch pt_locks_watches[];
