/* A kept moment: a call that took longer than PYTRACE_KEEP_SLOW allows. Its record lies in the kept
 * part that holds the chunks of that time, so the two are deleted together. */
#pragma once

#include "format/trace/record.h"

/* | symbol 4 | tid 4 | start_ns 8 | end_ns 8 | flags 4 | */
#define PT_MOMENT_HEAD_SIZE 28
#define PT_MOMENT_RECORD_SIZE (PT_RECORD_FRAME_SIZE + PT_MOMENT_HEAD_SIZE)
#define PT_MOMENT_IS_PARTIAL 1u

struct pt_moment_record {
    uint32_t symbol;
    uint32_t tid; /* of the thread on which the call ended */
    uint64_t start_ns, end_ns;
    bool is_partial; /* some chunks of its time were not kept */
};

static inline void pt_moment_encode(const struct pt_moment_record *moment,
                                    uint8_t out[PT_MOMENT_RECORD_SIZE])
{
    uint8_t *head = out + PT_RECORD_FRAME_SIZE;
    pt_put32(head, moment->symbol);
    pt_put32(head + 4, moment->tid);
    pt_put64(head + 8, moment->start_ns);
    pt_put64(head + 16, moment->end_ns);
    pt_put32(head + 24, moment->is_partial ? PT_MOMENT_IS_PARTIAL : 0);
    pt_record_frame(out, PT_RECORD_MOMENT, PT_MOMENT_HEAD_SIZE, 0);
}

static inline struct pt_moment_record pt_moment_decode(const uint8_t head[PT_MOMENT_HEAD_SIZE])
{
    return (struct pt_moment_record){pt_get32(head), pt_get32(head + 4), pt_get64(head + 8),
                                     pt_get64(head + 16),
                                     pt_get32(head + 24) & PT_MOMENT_IS_PARTIAL};
}
