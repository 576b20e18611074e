#include "agent/record/budget.h"

#include "agent/config.h"
#include "agent/record/ledger.h"
#include "agent/record/trim.h"

#include <errno.h>
#include <sys/statvfs.h>

#define STOP_MARGIN_MAX ((uint64_t)16 << 20)
#define CLOSING_RECORDS_SIZE 1024
#define DISK_FLOOR_MAX 1000000000
#define DISK_CHECK_INTERVAL_MAX ((uint64_t)1 << 20)

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void pt_budget_open(struct pt_budget *budget)
{
    *budget = (struct pt_budget){0};
    pt_ledger_join();
}

void pt_budget_close(struct pt_budget *budget, bool live_file_removed)
{
    if (live_file_removed)
        pt_ledger_add(-(int64_t)budget->live_bytes);
    pt_ledger_leave();
}

void pt_budget_charge_live(struct pt_budget *budget, uint64_t bytes)
{
    budget->live_bytes += bytes;
    pt_ledger_add((int64_t)bytes);
}

bool pt_budget_allows(const struct pt_budget *budget, uint64_t bytes)
{
    uint64_t limit = pt_config.settings.keep_last ? 0 : pt_config.settings.max_size;
    return !limit || pt_ledger_add(0) - budget->live_bytes + bytes + CLOSING_RECORDS_SIZE <= limit;
}

bool pt_budget_make_room(struct pt_budget *budget, uint64_t bytes)
{
    /* The margin is for what other processes are writing at this moment. */
    uint64_t limit = pt_config.settings.keep_last, margin = smaller(STOP_MARGIN_MAX, limit / 10);
    if (!limit || pt_ledger_add(0) + bytes <= limit - margin)
        return true;
    struct pt_trimmed trimmed;
    uint64_t target = limit - 2 * margin;
    bool succeeded = pt_trim(target - smaller(target, bytes), &trimmed);
    budget->has_discarded |= trimmed.discarded;
    if (!succeeded)
        return false;
    pt_ledger_set(trimmed.remaining);
    errno = EFBIG;
    return trimmed.remaining + bytes <= limit - margin;
}

static bool disk_is_low(struct pt_budget *budget, int fd)
{
    struct statvfs disk;
    budget->until_disk_check = DISK_CHECK_INTERVAL_MAX;
    if (fstatvfs(fd, &disk) || !disk.f_blocks)
        return false;
    uint64_t floor = smaller(DISK_FLOOR_MAX, (uint64_t)disk.f_blocks * disk.f_frsize / 20);
    uint64_t free = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (free < floor)
        return true;
    budget->until_disk_check = smaller(DISK_CHECK_INTERVAL_MAX, (free - floor) / 64);
    return false;
}

enum pt_budget_verdict pt_budget_charge(struct pt_budget *budget, uint64_t bytes, int fd)
{
    pt_ledger_add((int64_t)bytes);
    if (!pt_budget_allows(budget, smaller(STOP_MARGIN_MAX, pt_config.settings.max_size / 8)))
        return PT_BUDGET_SIZE_REACHED;
    budget->until_disk_check -= smaller(budget->until_disk_check, bytes);
    return !budget->until_disk_check && disk_is_low(budget, fd) ? PT_BUDGET_DISK_LOW : PT_BUDGET_OK;
}
