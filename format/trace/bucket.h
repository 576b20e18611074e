/* How a chunk stores its deltas, the times between its events.
 *
 * A delta is split into a bucket, which is about its logarithm, and its low bits. The low bits are
 * noise, and are stored as they are. The bucket is predictable: an event that repeats an earlier
 * one takes about as long. So each event has an estimate, which is a running average of the buckets
 * along its chain of repeats. The chunk stores a 4-bit residual, the bucket less the estimate of
 * the event that it repeats. */
#pragma once

#include "format/base/bytes.h"
#include "format/base/cpu.h"

/* Deltas below 8 have a bucket each, and each doubling after that has four. A delta from
 * PT_LONG_DELTA up is in the last bucket, has no low bits, and is stored whole. */
#define PT_LONG_DELTA 1024
#define PT_LONG_BUCKET 36

/* A residual of PT_RESIDUAL_EXACT is a bucket that is just as estimated. */
#define PT_RESIDUAL_EXACT 6
#define PT_RESIDUAL_ESCAPE 15 /* the bucket is too far off, and is stored whole */

/* Estimates are in quarters of a bucket. This one serves an event that repeats none. */
#define PT_LITERAL_ESTIMATE 64
/* A single slow event, such as one that was interrupted, raises an estimate by at most this. */
#define PT_ESTIMATE_RISE_MAX 4

/* Loops over buckets take this many at a time, and may run past an array's end by as many. */
#define PT_BUCKET_VECTOR 32

/* Copies as many bytes in one step. GCC would split a memcpy in two, and a vector that is then
 * loaded from the two halves has to wait until both are in the cache. */
PT_ALWAYS_INLINE void pt_copy_vector(void *to, const void *from)
{
    typedef uint8_t vector __attribute__((vector_size(PT_BUCKET_VECTOR), aligned(1), may_alias));
    vector copy = *(const vector *)from;
    *(vector *)to = copy;
}

/* For a delta below PT_LONG_DELTA. Its bucket is 4 times this, plus its bits above these. */
static inline unsigned pt_delta_low_bits(uint32_t delta)
{
    static const uint8_t by_eighth[PT_LONG_DELTA / 8] = {
        0,
        1,
        2,
        2,
        [4 ... 7] = 3,
        [8 ... 15] = 4,
        [16 ... 31] = 5,
        [32 ... 63] = 6,
        [64 ... 127] = 7,
    };
    return by_eighth[delta / 8];
}

/* For a bucket below PT_LONG_BUCKET: its number of low bits, and its smallest delta. */
#define PT_BUCKET_LOW_BITS(bucket) ((bucket) / 4 - ((bucket) >= 4))
#define PT_BUCKET_FLOOR(bucket)                                                                    \
    (((bucket)-4 * PT_BUCKET_LOW_BITS(bucket)) << PT_BUCKET_LOW_BITS(bucket))

/* The next two keep to 8-bit arithmetic, so that the compiler vectorizes their callers' loops. */

/* What to add to a residual to get its bucket, modulo 256. */
PT_ALWAYS_INLINE uint8_t pt_residual_base(uint8_t estimate)
{
    return (uint8_t)(((uint8_t)(estimate + 2) >> 2) - PT_RESIDUAL_EXACT);
}

PT_ALWAYS_INLINE uint8_t pt_estimate_next(uint8_t estimate, uint8_t bucket)
{
    uint8_t mean = (uint8_t)((estimate + (uint8_t)(4 * bucket) + 1) >> 1);
    uint8_t most = (uint8_t)(estimate + PT_ESTIMATE_RISE_MAX);
    return mean < most ? mean : most;
}
