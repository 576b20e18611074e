/* A chunk: consecutive events of one thread, stored column by column. */
#pragma once

#include "format/base/bytes.h"
#include "format/trace/event.h"

#define PT_CHUNK_HEAD_SIZE 76
#define PT_CHUNK_WORDS_MAX 65536 /* events and payload words together */
#define PT_CHUNK_FRAMES_MAX 4096 /* of the stack at the start, the innermost are stated */
#define PT_CHUNK_SPAN_MAX 0x7fffffffu
#define PT_CHUNK_UNIT_MAX 1000000
#define PT_DELTA_ESCAPE 255
/* A tag is stored as a one-byte code. This one stands for the next literal tag; a chunk's first
 * literals so get the other codes. */
#define PT_CODE_ESCAPE 255
#define PT_TAGS_COLUMN_MAX (4 * PT_CHUNK_FRAMES_MAX + 5 * PT_CHUNK_WORDS_MAX)
#define PT_NO_TAG 7 /* its op is not valid */
#define PT_DEPTH_UNKNOWN UINT32_MAX

/* The fields in their order on disk. */
struct pt_chunk_head {
    uint32_t thread; /* numbered from 1 within the process image; a tid can be used again */
    uint32_t tid;
    uint32_t sequence; /* numbered from 0 within the thread */
    uint32_t event_count;
    uint64_t start_ns;      /* CLOCK_MONOTONIC */
    uint64_t start_unix_ns; /* the same moment by CLOCK_REALTIME */
    uint64_t stack_id;
    uint32_t unit_ns;
    uint32_t span;        /* the last event's time, in units from start_ns */
    uint32_t depth;       /* frames open at the start, or PT_DEPTH_UNKNOWN */
    uint32_t frame_count; /* how many of them are stated */
    uint32_t long_delta_count;
    uint32_t payload_count;
    uint32_t tags_size; /* the three zstd frames */
    uint32_t deltas_size;
    uint32_t extras_size;
};

/* A decoded chunk. */
struct pt_chunk {
    struct pt_chunk_head head;
    const uint32_t *frames;  /* frame_count PT_OP_OPEN tags, outermost first */
    const uint32_t *tags;    /* event_count */
    const uint32_t *times;   /* event_count, in units from start_ns, never decreasing */
    const uint64_t *payload; /* payload_count: exactly what the extended events need, in order */
};

static inline uint64_t pt_chunk_end_ns(const struct pt_chunk_head *head)
{
    return head->start_ns + (uint64_t)head->span * head->unit_ns;
}
