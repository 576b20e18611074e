/* Numba's compilations, each with its passes and the time for which it had the two locks. */
#pragma once

#include "viewer/replay/replay.h"

struct pt_pass_time {
    const struct pt_function *pass;
    uint64_t runs;
    uint64_t total_ns;
    uint64_t self_ns; /* without the passes and compilations within it */
};

/* Its times include those of the compilations that it caused. The locks' include waiting. */
struct pt_compilation {
    const struct pt_function *function;
    const struct pt_thread *thread;
    uint64_t start_ns, total_ns;
    uint64_t compiler_lock_ns, llvm_lock_ns;
    uint32_t depth; /* how many compilations it is within */
    bool failed, unfinished;
    struct pt_pass_time *passes; /* the longest self time first */
    size_t pass_count;
};

struct pt_compilations {
    struct pt_compilation *items; /* the longest first */
    size_t count;
};

struct pt_compilations pt_compilations_build(struct pt_input *input);
void pt_compilations_release(struct pt_compilations *compilations);
