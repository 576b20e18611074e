/* Decides how much more this process may write, under PYTRACE_MAX_SIZE or PYTRACE_KEEP_LAST and the
 * free space on the disk. Space is reserved in the run state before it is used, so that the limit
 * holds however many processes write at once. */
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
    uint64_t until_disk_check; /* bytes to write before the free space is checked again */
    bool has_discarded;
};

enum pt_budget_verdict {
    PT_BUDGET_OK,
    PT_BUDGET_SIZE_REACHED,
    PT_BUDGET_DISK_LOW,
};

/* Joins the run state, and reserves the first block of a trace file even if that exceeds the limit.
 */
void pt_budget_open(struct pt_budget *budget, const struct pt_settings *settings);

/* Leaves the run state. If no trace file was created, it returns the space reserved for one. */
void pt_budget_close(const struct pt_budget *budget, bool has_trace_file);

/* Reserves space for more records. False if they would exceed the size limit. */
bool pt_budget_take(struct pt_budget *budget, uint64_t bytes);

/* Reserves space for the live file. All live files together get at most half of the size limit. */
bool pt_budget_take_live(struct pt_budget *budget, uint64_t bytes);
void pt_budget_give_back_live(struct pt_budget *budget, uint64_t bytes);

/* Under PYTRACE_KEEP_LAST, deletes old data until `bytes` more fit. False sets errno: EFBIG means
 * that the data that can't be deleted is too large. */
bool pt_budget_make_room(struct pt_budget *budget, uint64_t bytes);

/* Tells whether recording may continue after `bytes` were written to `fd`, which is -1 before there
 * is a file. It asks for a stop a little before the limit, so that the threads' buffers still fit.
 */
enum pt_budget_verdict pt_budget_check(struct pt_budget *budget, uint64_t bytes, int fd);
