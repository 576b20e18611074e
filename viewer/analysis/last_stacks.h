/* Where the threads of killed processes were when their traces ended. */
#pragma once

#include "viewer/replay/replay.h"

struct pt_last_stack {
    const struct pt_thread *thread;
    uint64_t last_event_ns;
    uint32_t stack; /* threads at the same place share a number */
    bool is_idle;   /* it was in an idle wait */
};

struct pt_last_stacks {
    struct pt_last_stack *threads; /* in the trace's order; only those with open frames */
    size_t thread_count;
    struct pt_keys stacks; /* each is an array of uint32_t functions, outermost first */
};

/* Replays the last chunks of those threads. Of the selection it obeys the processes, threads and
 * patterns, and it leaves out a process whose end is after --to. */
struct pt_last_stacks pt_last_stacks_find(const struct pt_input *input);
void pt_last_stacks_release(struct pt_last_stacks *found);

static inline size_t pt_last_stack_depth(const struct pt_last_stacks *found, uint32_t stack)
{
    return found->stacks.keys[stack].size / sizeof(uint32_t);
}

/* Level 0 is the outermost frame. */
uint32_t pt_last_stack_function(const struct pt_last_stacks *found, uint32_t stack, size_t level);
