/* What the first screen and the findings need beyond a profile's rows. It is gathered during the
 * profile's own replay: pass `observer` to that, and give pt_evidence_add each group. */
#pragma once

#include "viewer/analysis/import_time.h"
#include "viewer/analysis/loop_blocks.h"
#include "viewer/analysis/waits.h"

/* One function, over all groups. */
struct pt_function_evidence {
    uint64_t self_ns, cpu_ns;
    uint64_t gaps; /* the periods between two events in which it was the innermost frame */
};

struct pt_evidence {
    const struct pt_input *input;
    struct pt_sink *observer;
    struct pt_sink *waits_sink, *loop_blocks, *imports;
    struct pt_function_evidence *functions;
    uint64_t self_ns, cpu_ns, idle_ns; /* of all rows */
    size_t gil_threads;                /* that waited for the GIL for a notable time */
    bool has_awaits;                   /* a call of the application's was suspended and resumed */
    /* pt_evidence_finish sets these. The waits for a free core are taken out of the others, since
     * on a busy machine they would crowd out the program's own. */
    struct pt_waits waits;
    uint64_t core_wait_ns;
    /* The time that was not measured is taken out too. The function has the most of it. */
    uint64_t unmeasured_ns;
    const struct pt_function *unmeasured_function;
    /* Contention for the GIL is one fault, however many functions it slows down. So their waits for
     * it are joined in one row. */
    size_t gil_functions;
};

struct pt_evidence pt_evidence_begin(const struct pt_input *input);
void pt_evidence_add(struct pt_evidence *evidence, const struct pt_profile *group);
void pt_evidence_finish(struct pt_evidence *evidence);

/* For evidence that is finished, or all zero. */
void pt_evidence_release(struct pt_evidence *evidence);
