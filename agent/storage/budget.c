#include "agent/storage/budget.h"

#include "agent/storage/directory.h"
#include "agent/storage/run_state.h"
#include "agent/storage/trim.h"

#include <errno.h>
#include <sys/statvfs.h>

#define STOP_MARGIN_MAX ((uint64_t)16 << 20)
#define DIRECTORY_ENTRY_SIZE 256
#define DISK_FLOOR_MAX 1000000000
#define DISK_CHECK_INTERVAL_MAX ((uint64_t)1 << 20)

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t stop_threshold(const struct pt_budget *budget)
{
    return budget->size_limit - smaller(STOP_MARGIN_MAX, budget->size_limit / 8);
}

static uint64_t trace_file_cost(uint64_t record_bytes)
{
    return DIRECTORY_ENTRY_SIZE + pt_whole_blocks(record_bytes + PT_BUDGET_CLOSING_SIZE);
}

/* A flight recorder resets the total while other processes change it, so it may fall below zero. */
static bool exceeds(uint64_t total, uint64_t limit)
{
    return (int64_t)total > 0 && total > limit;
}

/* Adds to one of the run state's totals, unless the result would exceed `limit`. */
static bool add_within(uint64_t (*add)(int64_t), uint64_t bytes, uint64_t limit)
{
    if (!bytes || !exceeds(add((int64_t)bytes), limit))
        return true;
    add(-(int64_t)bytes);
    return false;
}

void pt_budget_open(struct pt_budget *budget, const struct pt_settings *settings)
{
    *budget = (struct pt_budget){
        .size_limit = settings->keep_last || !settings->max_size ? UINT64_MAX : settings->max_size,
        .keep_last = settings->keep_last,
    };
    pt_run_state_join(settings->start_paused);
    if (exceeds(pt_run_state_add(0) + trace_file_cost(0), stop_threshold(budget)))
        pt_run_state_recount();
    pt_run_state_add((int64_t)trace_file_cost(0));
}

void pt_budget_close(const struct pt_budget *budget, bool has_trace_file)
{
    if (!has_trace_file)
        pt_run_state_add(-(int64_t)trace_file_cost(budget->record_bytes));
    pt_run_state_leave();
}

bool pt_budget_take(struct pt_budget *budget, uint64_t bytes)
{
    /* This leaves room for the directory, and for the trace file that reports missing processes. */
    uint64_t limit =
        budget->size_limit - smaller(budget->size_limit, PT_DISK_BLOCK + trace_file_cost(0));
    uint64_t before = budget->record_bytes;
    if (!add_within(pt_run_state_add, trace_file_cost(before + bytes) - trace_file_cost(before),
                    limit))
        return false;
    budget->record_bytes += bytes;
    return true;
}

bool pt_budget_take_live(struct pt_budget *budget, uint64_t bytes)
{
    if (!add_within(pt_run_state_add_live, bytes, budget->size_limit / 2))
        return false;
    if (!add_within(pt_run_state_add, bytes, stop_threshold(budget))) {
        pt_run_state_add_live(-(int64_t)bytes);
        return false;
    }
    budget->live_bytes += bytes;
    return true;
}

void pt_budget_give_back_live(struct pt_budget *budget, uint64_t bytes)
{
    budget->live_bytes -= bytes;
    pt_run_state_add(-(int64_t)bytes);
    pt_run_state_add_live(-(int64_t)bytes);
}

bool pt_budget_make_room(struct pt_budget *budget, uint64_t bytes)
{
    /* The margin is for what other processes are writing at this moment. */
    uint64_t limit = budget->keep_last, margin = smaller(STOP_MARGIN_MAX, limit / 10);
    if (!limit || pt_run_state_add(0) + bytes <= limit - margin)
        return true;
    struct pt_trimmed trimmed;
    uint64_t target = limit - 2 * margin;
    bool succeeded = pt_trim(target - smaller(target, bytes), limit / 2, &trimmed);
    budget->has_discarded |= trimmed.discarded;
    if (!succeeded)
        return false;
    pt_run_state_set(trimmed.remaining);
    errno = EFBIG;
    return trimmed.remaining + bytes <= limit - margin;
}

static bool disk_is_low(struct pt_budget *budget, int fd)
{
    struct statvfs disk;
    budget->until_disk_check = DISK_CHECK_INTERVAL_MAX;
    if ((fd < 0 ? statvfs(pt_directory_path(), &disk) : fstatvfs(fd, &disk)) || !disk.f_blocks)
        return false;
    uint64_t floor = smaller(DISK_FLOOR_MAX, (uint64_t)disk.f_blocks * disk.f_frsize / 20);
    uint64_t free = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (free < floor)
        return true;
    budget->until_disk_check = smaller(DISK_CHECK_INTERVAL_MAX, (free - floor) / 64);
    return false;
}

enum pt_budget_verdict pt_budget_check(struct pt_budget *budget, uint64_t bytes, int fd)
{
    if (exceeds(pt_run_state_add(0), stop_threshold(budget)))
        return PT_BUDGET_SIZE_REACHED;
    budget->until_disk_check -= smaller(budget->until_disk_check, bytes);
    return !budget->until_disk_check && disk_is_low(budget, fd) ? PT_BUDGET_DISK_LOW : PT_BUDGET_OK;
}
