/* The ledger: the small file that a run's processes on one host all map. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The file is .RUN.HOST.ledger */
#define PT_LEDGER_SUFFIX "ledger"

struct pt_ledger {
    _Atomic uint64_t bytes;            /* of the run's files */
    _Atomic uint64_t users;            /* 0 while the file is being set up or removed */
    _Atomic uint64_t order;            /* | how many were given 63 | paused 1 |, never 0 */
    _Atomic uint64_t matched_patterns; /* a bit for each that any process has matched */
};

static inline bool pt_order_is_pause(uint64_t order)
{
    return order & 1;
}

/* Each order is a new value, so that it also overrules a process that paused or resumed itself. */
static inline void pt_ledger_give_order(struct pt_ledger *ledger, bool pause)
{
    uint64_t order = atomic_load(&ledger->order);
    while (!atomic_compare_exchange_weak(&ledger->order, &order, (order | 1) + 1 + pause))
        continue;
}
