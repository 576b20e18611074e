/* This process's use of the run's ledger: see format/ledger.h. */
#pragma once

#include "format/ledger.h"

/* Once in each process image, after the trace directory exists. Where the file cannot be shared,
 * the process counts on its own from the size that the directory has now. */
void pt_ledger_join(void);

/* Returns the new size. */
uint64_t pt_ledger_add(int64_t bytes);
void pt_ledger_set(uint64_t bytes);

/* The address stays valid for good. */
const _Atomic uint64_t *pt_ledger_order(void);

/* The last process to leave removes the file. */
void pt_ledger_leave(void);

/* After leaving, so that the next join is to another run's. */
void pt_ledger_release(void);

/* Returns all the patterns that have matched on this host. */
uint64_t pt_ledger_add_matches(uint64_t patterns);

/* Whether this process began the ledger, as the first of its run on this host. */
bool pt_ledger_is_ours(void);
