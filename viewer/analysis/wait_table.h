/* Sums of waits, by function, cause and target, in bounded memory.
 *
 * A program can wait for any number of files or peers. So when the table grows large, each function
 * and cause keep their longest targets, and the others are folded into one sum. */
#pragma once

#include "viewer/trace/trace.h"

/* The state of a Boyer-Moore majority vote, weighted by time. If one candidate has more than half
 * of the time, it ends up as the leader. */
struct pt_vote {
    uint64_t lead_ns;
    /* The longest wait that voted for the leader, or 0 if nothing was voted for; and the thread in
     * which the leader ran then. */
    uint64_t longest_ns;
    const struct pt_process *process;
    uint32_t tid;
    uint32_t leader; /* a function */
};

/* What the sums of different targets have in common. It is compared as bytes. */
struct pt_wait_site {
    const struct pt_thread *group; /* the group's first thread */
    uint32_t function;
    uint16_t cause, is_idle;
};

struct pt_wait_sum {
    struct pt_wait_site site;
    const char *target;
    bool is_folded; /* then its target is empty */
    bool is_lower_bound;
    uint64_t count, unfinished, total_ns, max_ns;
    struct pt_vote inside, holder;
};

/* Zero-initialized, it is empty. */
struct pt_wait_table {
    struct pt_keys keys;
    struct pt_wait_sum *sums; /* by key; their targets point into the keys */
    size_t count_after_folding;
};

/* The table copies the target. */
void pt_wait_table_add(struct pt_wait_table *table, const struct pt_wait_sum *sum);

/* Leaves each site its `target_limit` longest targets, and marks the sums that may lack waits which
 * were folded earlier. Nothing may be added afterwards. */
void pt_wait_table_finish(struct pt_wait_table *table, uint64_t target_limit);

/* Leaves it empty. */
void pt_wait_table_release(struct pt_wait_table *table);
