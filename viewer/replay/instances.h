/* Keeps one thread's suspended calls, so that each can be found again when it is resumed.
 * docs/format.md has the rules, and calls.c applies them to the frames. */
#pragma once

#include "format/base/hash_table.h"
#include "viewer/replay/sink.h"

/* An instance, with what only the replay needs. */
struct pt_followed {
    struct pt_instance instance;
    uint64_t key;                 /* that it is suspended under, or 0 */
    uint64_t taken_out_before_ns; /* the thread's total at its start */
    uint64_t taken_out_at_suspension_ns;
    struct pt_followed *older, *newer; /* among the suspended ones that have a key or a stack */
    /* The next call that was suspended with it: a span that it had open, or the next frame up on
     * a greenlet's stack. */
    struct pt_followed *above;
    struct pt_followed *spans; /* on a greenlet's stack, its outermost call has the stack's spans */
    bool is_stack;             /* `key` is the id of a greenlet's stack */
    bool is_at_yield;          /* it has yielded a value, and awaits nothing */
};

/* Zero-initialized, it is empty. */
struct pt_instances {
    struct pt_hash_table suspended;
    struct pt_followed *oldest, *newest, *unused;
};

/* Returns a zeroed instance. */
struct pt_followed *pt_instances_new(struct pt_instances *instances);
void pt_instances_free(struct pt_instances *instances, struct pt_followed *followed);

/* Stores a suspended call under its `key` and `is_stack`, which no other may have. */
void pt_instances_put(struct pt_instances *instances, struct pt_followed *followed);

/* Removes the call that is stored under this key, and returns it; NULL if there is none. */
struct pt_followed *pt_instances_take(struct pt_instances *instances, uint64_t key, bool is_stack);

/* No call may be suspended or running. */
void pt_instances_release(struct pt_instances *instances);
