/* Finds the long task steps and callbacks that kept an event loop from its other work, and the
 * function to blame for each. It knows asyncio's own loop and uvloop. */
#pragma once

#include "viewer/analysis/observers.h"

/* A shorter step is no block. */
#define PT_LOOP_BLOCK_NS 20000000

struct pt_loop_block {
    const struct pt_thread *thread;
    uint64_t start_ns, end_ns; /* as --from and --to count */
};

/* The blocks of one function. Their times leave out waits for the GIL and for a free core. */
struct pt_loop_blocker {
    const struct pt_function *function;
    uint64_t count, total_ns, max_ns;
    uint64_t wait_ns[PT_WAIT_CAUSE_COUNT]; /* the part of total_ns that was off the CPU */
    uint64_t unmeasured_ns;                /* and the part that may have been */
    struct pt_loop_block longest;
};

/* An observer: see observers.h. */
struct pt_sink *pt_loop_blocks_new(const struct pt_functions *functions);
void pt_loop_blocks_free(struct pt_sink *sink);

/* The function whose blocks took longest in all, or NULL. It lasts as long as the sink. */
const struct pt_loop_blocker *pt_loop_blocks_worst(const struct pt_sink *sink);
