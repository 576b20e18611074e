#include "format/reader/times.h"

#include "format/base/avx2.h"

/* One 64-bit load has the low bits of this many events. */
#define GROUP 8
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

struct adder {
    struct pt_split_deltas deltas;
    uint32_t *times;
    size_t bits_used, long_deltas_left;
    uint64_t now;
};

PT_ALWAYS_INLINE uint64_t peek_bits(const struct adder *adder)
{
    return pt_get64(adder->deltas.low_bits + adder->bits_used / 8) >> adder->bits_used % 8;
}

/* For up to GROUP events. */
PT_ALWAYS_INLINE bool add_each(struct adder *adder, size_t start, size_t count)
{
#define SHAPE(bucket)                                                                              \
    {                                                                                              \
        PT_BUCKET_FLOOR(bucket), (1 << PT_BUCKET_LOW_BITS(bucket)) - 1, PT_BUCKET_LOW_BITS(bucket) \
    }
#define SHAPES(first) SHAPE(first), SHAPE((first) + 1), SHAPE((first) + 2), SHAPE((first) + 3)
    static const struct {
        uint16_t floor;
        uint8_t mask, low_bits;
    } shapes[PT_LONG_BUCKET] = {SHAPES(0),  SHAPES(4),  SHAPES(8),  SHAPES(12), SHAPES(16),
                                SHAPES(20), SHAPES(24), SHAPES(28), SHAPES(32)};
    uint64_t bits = peek_bits(adder);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        size_t bucket = adder->deltas.buckets[start + i];
        if (PT_LIKELY(bucket < PT_LONG_BUCKET)) {
            adder->now += shapes[bucket].floor | (bits & shapes[bucket].mask);
            bits >>= shapes[bucket].low_bits;
            adder->bits_used += shapes[bucket].low_bits;
        } else if (bucket == PT_LONG_BUCKET && adder->long_deltas_left) {
            adder->now += pt_get32(adder->deltas.long_deltas);
            adder->deltas.long_deltas += sizeof(uint32_t);
            adder->long_deltas_left--;
        } else {
            return false;
        }
        adder->times[start + i] = (uint32_t)adder->now;
    }
    return true;
}

#ifdef __x86_64__
static inline PT_AVX2 __m256i widen(uint64_t bytes)
{
    return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)bytes));
}

/* As add_each. It changes nothing and returns false if a bucket is the long one, or not valid. */
static inline PT_AVX2 bool add_short_deltas(struct adder *adder, size_t start)
{
    uint64_t buckets = pt_get64(adder->deltas.buckets + start);
    if (((buckets + EACH_BYTE(0x80 - PT_LONG_BUCKET)) | buckets) & EACH_BYTE(0x80))
        return false;
    /* Each byte's count of low bits, and by the multiplication their running sums. */
    uint64_t quarters = buckets >> 2 & EACH_BYTE(15);
    uint64_t counts = quarters - ((quarters + EACH_BYTE(15)) >> 4 & EACH_BYTE(1));
    uint64_t ends = counts * EACH_BYTE(1);

    __m256i bits = _mm256_set1_epi64x((long long)peek_bits(adder)), starts = widen(ends << 8);
    __m256i even = _mm256_srlv_epi64(bits, starts & _mm256_set1_epi64x(0xff));
    __m256i odd = _mm256_srlv_epi64(bits, _mm256_srli_epi64(starts, 32));
    __m256i low = _mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xaa),
            shifts = widen(counts);
    __m256i sums = _mm256_sllv_epi32(widen(buckets - 4 * counts), shifts) |
                   _mm256_andnot_si256(_mm256_sllv_epi32(_mm256_set1_epi32(-1), shifts), low);

    sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
    sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
    __m256i last = _mm256_shuffle_epi32(sums, 0xff);
    sums = _mm256_add_epi32(sums, _mm256_permute2x128_si256(last, last, 0x08));
    pt_avx2_store(adder->times + start, _mm256_add_epi32(sums, _mm256_set1_epi32((int)adder->now)));
    adder->now += (uint32_t)_mm256_extract_epi32(sums, 7);
    adder->bits_used += ends >> 56;
    return true;
}
#endif

PT_ALWAYS_INLINE bool add_all(struct adder adder, const struct pt_chunk_head *head,
                              bool has_avx2 __attribute__((unused)))
{
    size_t start = 0, count = head->event_count;
    for (; count - start >= GROUP; start += GROUP) {
#ifdef __x86_64__
        if (has_avx2 && PT_LIKELY(add_short_deltas(&adder, start)))
            continue;
#endif
        if (!add_each(&adder, start, GROUP))
            return false;
    }
    return add_each(&adder, start, count - start) && adder.now == head->span &&
           !adder.long_deltas_left && (adder.bits_used + 7) / 8 == adder.deltas.low_bits_size;
}

#ifdef __x86_64__
static PT_AVX2 bool add_all_with_avx2(struct adder adder, const struct pt_chunk_head *head)
{
    return add_all(adder, head, true);
}
#endif

bool pt_times_add_up(const struct pt_split_deltas *deltas, const struct pt_chunk_head *head,
                     uint32_t *times)
{
    const struct adder adder = {*deltas, times, .long_deltas_left = head->long_delta_count};
#ifdef __x86_64__
    if (pt_cpu_uses_avx2())
        return add_all_with_avx2(adder, head);
#endif
    return add_all(adder, head, false);
}
