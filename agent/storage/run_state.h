/* This process's use of the run's ledger: see format/trace/run_state.h. */
#pragma once

#include "format/trace/run_state.h"

/* Once in each process image, after the trace directory exists. Where the file cannot be shared,
 * the process counts on its own from the size that the directory has now. */
void pt_run_state_join(bool paused);

/* Each returns the new total: of all the run's files, or of its live files alone. */
uint64_t pt_run_state_add(int64_t bytes);
uint64_t pt_run_state_add_live(int64_t bytes);
void pt_run_state_set(uint64_t bytes);

/* Notices if someone has deleted the run's files. It lists the directory only if that has changed,
 * and no other process is using the ledger. */
void pt_run_state_recount(void);

/* What is worth saying once in a run, however many processes it happens to. */
enum pt_notice {
    PT_NOTICE_NONE = 0,
    PT_NOTICE_SIZE_REACHED = 1,
    PT_NOTICE_DISK_LOW = 2,
    PT_NOTICE_CANNOT_DISCARD = 4,
    PT_NOTICE_BUFFERS_IN_MEMORY = 8,
    PT_NOTICE_PROCESSES_MISSING = 16,
};

/* True for the first process that asks. */
bool pt_run_state_claim_notice(enum pt_notice notice);

/* False if this process counts on its own. */
bool pt_run_state_is_shared(void);

/* The address stays valid for good. */
const _Atomic uint64_t *pt_run_state_order(void);

/* The file stays for processes that start later. Only the process that began the run removes it, if
 * it leaves last and there is no order to remember. */
void pt_run_state_leave(void);

/* After leaving, so that the next join is to another run's. */
void pt_run_state_release(void);

/* Returns all the patterns that have matched on this host. */
uint64_t pt_run_state_add_matches(uint64_t patterns);

/* Whether this process began the ledger, as the first of its run on this host. */
bool pt_run_state_is_ours(void);
