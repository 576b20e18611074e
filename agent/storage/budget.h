/* How much more this process may write: PYTRACE_MAX_SIZE or PYTRACE_KEEP_LAST, and the room left on
 * the disk. Space is taken from the ledger before it is used, so that the limit holds however many
 * processes write at once. */
#pragma once

#include "format/config/settings.h"

#include <stdbool.h>
#include <stdint.h>

/* Every trace file has this much set aside for a last note and its end record. */
#define PT_BUDGET_CLOSING_SIZE 1024

struct pt_budget {
    uint64_t size_limit;       /* UINT64_MAX for none */
    uint64_t keep_last;        /* 0 to keep everything */
    uint64_t record_bytes;     /* in our trace file and parts */
    uint64_t live_bytes;       /* of our own live file, which a clean exit gives back */
    uint64_t until_disk_check; /* bytes */
    bool has_discarded;
};

enum pt_budget_verdict {
    PT_BUDGET_OK,
    PT_BUDGET_SIZE_REACHED,
    PT_BUDGET_DISK_LOW,
};

/* Joins the ledger, and takes the first block of a trace file whether or not it fits. */
void pt_budget_open(struct pt_budget *budget, const struct pt_settings *settings);

/* Leaves the ledger. Without a trace file, it gives back the space that was taken for one. */
void pt_budget_close(const struct pt_budget *budget, bool has_trace_file);

/* Takes space for more records. False if they would pass the size limit. */
bool pt_budget_take(struct pt_budget *budget, uint64_t bytes);

/* The same for the live file. Live files get at most half of the size limit. */
bool pt_budget_take_live(struct pt_budget *budget, uint64_t bytes);
void pt_budget_give_back_live(struct pt_budget *budget, uint64_t bytes);

/* Under PYTRACE_KEEP_LAST, discards old data until so many more bytes fit. False sets errno, to
 * EFBIG if what has to stay is too large. */
bool pt_budget_make_room(struct pt_budget *budget, uint64_t bytes);

/* Whether to go on after writing `bytes` to `fd`, or before there is a file if that is -1. It calls
 * for a stop a little before the limit, so that what the threads still hold fits. */
enum pt_budget_verdict pt_budget_check(struct pt_budget *budget, uint64_t bytes, int fd);
