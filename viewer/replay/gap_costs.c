#include "viewer/replay/gap_costs.h"

#include "format/base/cpu.h"
#include "format/trace/event.h"

#include <sys/param.h>

/* A gap of this many units, or of one unit of this many ns, is longer than any cost. The limit
 * keeps the arithmetic within 32 bits. */
#define LONG_GAP 8192u
/* The cost for cold is an eighth of the gap, up to its limit. */
#define COLD_SHIFT 3
/* Events are priced this many at a time, so that their costs stay in the first-level cache. */
#define BATCH 1024

/* A tag's operation and type, without the one bit in which an allocation and a free differ. */
#define BLOCK_EVENT_MASK 0x7f7
_Static_assert(PT_EVENT_FREE == (PT_EVENT_ALLOCATE | 1), "the mask must fit both types");

/* It has no branches and no table, so that the compiler can vectorize the loops below. */
PT_ALWAYS_INLINE uint32_t cost_of(uint32_t tag, struct pt_event_costs costs)
{
    uint32_t op = tag & 7;
    uint32_t cost = op >= PT_OP_EXIT && op <= PT_OP_CALL ? costs.call : 0;
    cost |= op == PT_OP_RESUME ? costs.resume : 0;
    cost |= op == PT_OP_LINE ? costs.line : 0;
    cost |= (tag & BLOCK_EVENT_MASK) == pt_tag_extended(PT_EVENT_ALLOCATE, 0, 0) ? costs.block : 0;
    return cost;
}

PT_ALWAYS_INLINE void fill(uint32_t *restrict gap_costs, const struct pt_chunk *chunk, size_t first,
                           size_t end, struct pt_event_costs costs)
{
    uint32_t unit = MIN(chunk->head.unit_ns, LONG_GAP) << PT_COST_FRACTION_BITS;
    uint32_t half_ns = 1 << (PT_COST_FRACTION_BITS - 1), event_costs[BATCH + 1];
    for (; first < end; first += BATCH) {
        size_t count = MIN(end - first, BATCH);
        const uint32_t *tags = chunk->tags + first - 1, *times = chunk->times + first - 1;
        for (size_t i = 0; i <= count; i++)
            event_costs[i] = cost_of(tags[i], costs);
        for (size_t i = 0; i < count; i++) {
            uint32_t gap = MIN(times[i + 1] - times[i], LONG_GAP) * unit;
            uint32_t warm = (event_costs[i] + event_costs[i + 1]) / 2;
            uint32_t cold = MIN(gap >> COLD_SHIFT, costs.cold);
            gap_costs[first + i] = MIN(warm + cold + half_ns, gap) >> PT_COST_FRACTION_BITS;
        }
    }
}

#ifdef __x86_64__
static __attribute__((target("avx2"))) void fill_with_avx2(uint32_t *gap_costs,
                                                           const struct pt_chunk *chunk,
                                                           size_t first, size_t end,
                                                           struct pt_event_costs costs)
{
    fill(gap_costs, chunk, first, end, costs);
}
#endif

void pt_gap_costs_fill(uint32_t *gap_costs, const struct pt_chunk *chunk, size_t first, size_t end,
                       struct pt_event_costs costs)
{
#ifdef __x86_64__
    if (pt_cpu_uses_avx2()) {
        fill_with_avx2(gap_costs, chunk, first, end, costs);
        return;
    }
#endif
    fill(gap_costs, chunk, first, end, costs);
}
