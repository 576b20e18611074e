/* How much more this process may write: PYTRACE_MAX_SIZE or PYTRACE_KEEP_LAST,
 * and the room left on the disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_budget {
    uint64_t live_bytes;       /* of our own live file, which a clean exit gives back */
    uint64_t until_disk_check; /* bytes */
    bool has_discarded;
};

enum pt_budget_verdict {
    PT_BUDGET_OK,
    PT_BUDGET_SIZE_REACHED,
    PT_BUDGET_DISK_LOW,
};

void pt_budget_open(struct pt_budget *budget);
void pt_budget_close(struct pt_budget *budget, bool live_file_removed);
void pt_budget_charge_live(struct pt_budget *budget, uint64_t bytes);

/* Whether so many more bytes stay within the size limit. */
bool pt_budget_allows(const struct pt_budget *budget, uint64_t bytes);

/* Under PYTRACE_KEEP_LAST, discards old data until so many more bytes fit. False sets errno, to
 * EFBIG if what has to stay is too large. */
bool pt_budget_make_room(struct pt_budget *budget, uint64_t bytes);

/* Charges bytes that were written to `fd`. It calls for a stop a little before the limit, so that
 * what the threads still hold fits. */
enum pt_budget_verdict pt_budget_charge(struct pt_budget *budget, uint64_t bytes, int fd);
