/* The ledger: the small file that a run's processes on one host all map. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* The file is .RUN.HOST.ledger */
#define PT_RUN_STATE_SUFFIX "ledger"

struct pt_run_state {
    _Atomic uint64_t bytes; /* that the run's files take on disk */
    /* One for each process, and one for the run itself, which keeps the file between processes. It
     * is 0 while the file is being set up or removed. */
    _Atomic uint64_t users;
    _Atomic uint64_t order;            /* | how many were given 63 | paused 1 |, never 0 */
    _Atomic uint64_t matched_patterns; /* a bit for each that any process has matched */
    _Atomic uint64_t live_bytes;       /* the part of `bytes` that is in live files */
    _Atomic uint64_t notices;          /* a bit for each notice that a process has given */
    _Atomic uint64_t recounted_ns;     /* the directory's modification time at the last recount */
};

/* The pid of the process that began a run, from an id of the form DATE-TIME-PID-FRACTION. It is 0
 * for a launcher's job, whose id has none. */
static inline pid_t pt_run_starter(const char *id)
{
    const size_t stamp_size = strlen("20250101-120000-");
    bool has_stamp = strspn(id, "0123456789-") > stamp_size && id[stamp_size - 1] == '-';
    return has_stamp ? (pid_t)strtol(id + stamp_size, NULL, 10) : 0;
}

/* Whether this is still the order that PYTRACE_START gave. */
static inline bool pt_order_is_first(uint64_t order)
{
    return order >> 1 == 1;
}

static inline bool pt_order_is_pause(uint64_t order)
{
    return order & 1;
}

/* Each order is a new value, so that it also overrules a process that paused or resumed itself. */
static inline void pt_run_state_give_order(struct pt_run_state *ledger, bool pause)
{
    uint64_t order = atomic_load(&ledger->order);
    while (!atomic_compare_exchange_weak(&ledger->order, &order, (order | 1) + 1 + pause))
        continue;
}
