/* A chunk: consecutive events of one thread, stored column by column. */
#pragma once

#include "format/base/bytes.h"
#include "format/trace/event.h"

#define PT_CHUNK_HEAD_SIZE 76
#define PT_CHUNK_WORDS_MAX 65536 /* events and payload words together */
#define PT_CHUNK_FRAMES_MAX 4096 /* of the stack at the start, the innermost are stated */
#define PT_CHUNK_SPAN_MAX 0x7fffffffu
#define PT_CHUNK_UNIT_MAX 1000000
/* Before compression, no event takes more than 6 bytes of the tags column. */
#define PT_TAGS_COLUMN_MAX (4 * PT_CHUNK_FRAMES_MAX + 6 * PT_CHUNK_WORDS_MAX)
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
    uint32_t tags_size; /* the three zstd frames; the rest of the body is low bits */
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

/* A literal tag is stored as its difference from the one before, which this makes a small number
 * whatever its sign. */
static inline uint32_t pt_zigzag(uint32_t difference)
{
    return difference << 1 ^ -(difference >> 31);
}

static inline uint32_t pt_unzigzag(uint32_t stored)
{
    return stored >> 1 ^ -(stored & 1);
}
