#include "format/trace/deltas.h"

#include "format/base/avx2.h"

#define BLOCK PT_BUCKET_VECTOR

struct splitter {
    struct pt_deltas *deltas;
    uint32_t now;
    size_t long_count;
    uint8_t *next_byte; /* of the low bits */
    uint64_t pending;   /* the bits of that byte so far */
    unsigned pending_count;
};

/* Appends up to 56 bits. */
PT_ALWAYS_INLINE void put_bits(struct splitter *splitter, uint64_t bits, unsigned count)
{
    uint64_t pending = splitter->pending | bits << splitter->pending_count;
    unsigned total = splitter->pending_count + count;
    pt_put64(splitter->next_byte, pending);
    splitter->next_byte += total / 8;
    splitter->pending = pending >> (total & ~7u);
    splitter->pending_count = total % 8;
}

/* Has no branches, so that the compiler vectorizes it. */
PT_ALWAYS_INLINE void scan_tags(struct pt_deltas *deltas, const uint64_t *restrict words,
                                size_t count, int8_t *restrict steps)
{
    uint32_t payload_count = 0, switch_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t tag = (uint32_t)words[i];
        payload_count += pt_tag_op(tag) == PT_OP_EXTENDED ? pt_tag_payload_words(tag) : 0;
        switch_count += pt_tag_is_switch(tag);
        steps[i] = (int8_t)((tag >> 2 & 1) - ((tag & ~(tag >> 1)) >> 1 & 1));
    }
    deltas->payload_count += payload_count;
    deltas->has_switch |= switch_count > 0;
}

/* For at most 8 events, whose low bits fit one call of put_bits. */
PT_ALWAYS_INLINE void split_group(struct splitter *splitter, const uint64_t *words, size_t start,
                                  size_t count)
{
    uint64_t bits = 0;
    unsigned bit_count = 0;
#pragma GCC unroll 8
    for (size_t i = start; i < start + count; i++) {
        uint32_t time = (uint32_t)(words[i] >> 32), delta = time - splitter->now;
        if (PT_LIKELY(delta < PT_LONG_DELTA && time >= splitter->now)) {
            unsigned low_bits = pt_delta_low_bits(delta), high = delta >> low_bits;
            splitter->deltas->buckets[i] = (uint8_t)(4 * low_bits + high);
            bits |= (uint64_t)(delta - (high << low_bits)) << bit_count;
            bit_count += low_bits;
            splitter->now = time;
        } else if (time < splitter->now) {
            splitter->deltas->buckets[i] = 0;
        } else {
            splitter->deltas->buckets[i] = PT_LONG_BUCKET;
            splitter->deltas->long_deltas[splitter->long_count++] = delta;
            splitter->now = time;
        }
    }
    put_bits(splitter, bits, bit_count);
}

PT_ALWAYS_INLINE void split_range(struct splitter *splitter, const uint64_t *words, size_t start,
                                  size_t end)
{
    scan_tags(splitter->deltas, words + start, end - start, splitter->deltas->steps + start);
    for (; end - start >= 8; start += 8)
        split_group(splitter, words, start, 8);
    for (; start < end; start++)
        split_group(splitter, words, start, 1);
}

PT_ALWAYS_INLINE void finish_split(const struct splitter *splitter)
{
    struct pt_deltas *deltas = splitter->deltas;
    *splitter->next_byte = (uint8_t)splitter->pending;
    deltas->span = splitter->now;
    deltas->long_count = splitter->long_count;
    deltas->low_bits_size =
        (size_t)(splitter->next_byte - deltas->low_bits) + (splitter->pending_count > 0);
}

#ifdef __x86_64__

/* By the time that a slot is full, the traced program has pushed much of it out of the near caches.
 * It is fetched this far ahead. */
#define PREFETCH_WORDS 256
#define CACHE_LINE_WORDS 8

#define BYTES(value) _mm256_set1_epi8(value)
#define LOOK_UP(indices, ...) _mm256_shuffle_epi8(PT_AVX2_TABLE(__VA_ARGS__), indices)

/* The ops of eight events. */
static inline PT_AVX2 __m256i load_ops(const uint64_t *words)
{
    return pt_avx2_low_halves(pt_avx2_load(words), pt_avx2_load(words + 4)) & _mm256_set1_epi32(7);
}

/* Eight deltas, at most PT_LONG_DELTA, which a negative one also becomes. */
static inline PT_AVX2 __m256i load_deltas(const uint64_t *words)
{
    __m256i first = _mm256_sub_epi32(pt_avx2_load(words), pt_avx2_load(words - 1));
    __m256i second = _mm256_sub_epi32(pt_avx2_load(words + 4), pt_avx2_load(words + 3));
    return _mm256_min_epu32(pt_avx2_high_halves(first, second), _mm256_set1_epi32(PT_LONG_DELTA));
}

/* The deltas of a block as bytes, shifted right and saturated. They are still out of order. */
static inline PT_AVX2 __m256i narrow(const __m256i deltas[2], int shift)
{
    return _mm256_packus_epi16(_mm256_srli_epi16(deltas[0], shift),
                               _mm256_srli_epi16(deltas[1], shift));
}

/* The deltas' buckets. Each table covers two doublings, and is too low for the deltas outside them.
 */
static inline PT_AVX2 __m256i buckets_of(const __m256i deltas[2])
{
    __m256i most = BYTES(15), by_64 = narrow(deltas, 6);
    __m256i small = _mm256_max_epu8(LOOK_UP(_mm256_min_epu8(narrow(deltas, 0), most), 0, 1, 2, 3, 4,
                                            5, 6, 7, 8, 8, 9, 9, 10, 10, 11, 11),
                                    LOOK_UP(_mm256_min_epu8(narrow(deltas, 2), most), 0, 0, 0, 0,
                                            12, 13, 14, 15, 16, 16, 17, 17, 18, 18, 19, 19));
    __m256i large =
        _mm256_max_epu8(LOOK_UP(_mm256_min_epu8(narrow(deltas, 4), most), 0, 0, 0, 0, 20, 21, 22,
                                23, 24, 24, 25, 25, 26, 26, 27, 27),
                        LOOK_UP(by_64, 0, 0, 0, 0, 28, 29, 30, 31, 32, 32, 33, 33, 34, 34, 35, 35));
    __m256i longest = _mm256_cmpgt_epi8(by_64, most) & BYTES(PT_LONG_BUCKET);
    return _mm256_max_epu8(_mm256_max_epu8(small, large), longest);
}

/* Joins neighbouring fields three times, which leaves those of eight events in each 64-bit lane.
 * BMI2's pext would do that in one step, but takes hundreds of cycles on AMD's Zen 2. */
static inline PT_AVX2 void put_low_bits(struct splitter *splitter, __m256i low_bytes,
                                        __m256i buckets)
{
    __m256i quarter = _mm256_srli_epi16(buckets, 2) & BYTES(15);
    __m256i counts = LOOK_UP(quarter, 0, 0, 1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0, 0, 0, 0);
    __m256i powers = LOOK_UP(quarter, 1, 1, 2, 4, 8, 16, 32, 64, -128, 1, 0, 0, 0, 0, 0, 0);
    __m256i bits = low_bytes & _mm256_sub_epi8(powers, BYTES(1));

    bits = _mm256_maddubs_epi16(_mm256_slli_epi16(powers, 8) | _mm256_set1_epi16(1), bits);
    counts = _mm256_maddubs_epi16(counts, BYTES(1));
    __m256i half = _mm256_set1_epi32(0xffff);
    bits = (bits & half) | _mm256_sllv_epi32(_mm256_srli_epi32(bits, 16), counts & half);
    counts = _mm256_madd_epi16(counts, _mm256_set1_epi16(1));
    half = _mm256_set1_epi64x(0xffffffff);
    bits = (bits & half) | _mm256_sllv_epi64(_mm256_srli_epi64(bits, 32), counts & half);
    counts = _mm256_sad_epu8(counts, _mm256_setzero_si256());
    for (size_t lane = 0; lane < 4; lane++)
        put_bits(splitter, (uint64_t)bits[lane], (unsigned)counts[lane]);
}

/* As split_range, for a block that follows an event at splitter->now. If time runs backwards in it,
 * this changes nothing and returns false. */
static inline PT_AVX2 bool split_block(struct splitter *splitter, const uint64_t *words,
                                       size_t start)
{
    __m256i deltas[2], wide_ops[2];
    words += start;
    for (size_t i = 0; i < BLOCK; i += CACHE_LINE_WORDS)
        __builtin_prefetch(words + PREFETCH_WORDS + i);
    for (size_t i = 0; i < 2; i++) {
        deltas[i] =
            _mm256_packus_epi32(load_deltas(words + 16 * i), load_deltas(words + 16 * i + 8));
        wide_ops[i] = _mm256_packus_epi32(load_ops(words + 16 * i), load_ops(words + 16 * i + 8));
    }
    __m256i buckets = pt_avx2_order_packed(buckets_of(deltas));
    __m256i ops = pt_avx2_order_packed(_mm256_packus_epi16(wide_ops[0], wide_ops[1]));

    size_t long_count = splitter->long_count;
    for (uint32_t bits = pt_avx2_equal_bytes(buckets, BYTES(PT_LONG_BUCKET)); bits;
         bits &= bits - 1) {
        const uint64_t *word = words + __builtin_ctz(bits);
        uint32_t time = (uint32_t)(word[0] >> 32), before = (uint32_t)(word[-1] >> 32);
        if (time < before || time > PT_CHUNK_SPAN_MAX)
            return false;
        splitter->deltas->long_deltas[long_count++] = time - before;
    }
    splitter->long_count = long_count;
    splitter->now = (uint32_t)(words[BLOCK - 1] >> 32);
    for (uint32_t bits = pt_avx2_equal_bytes(ops, BYTES(PT_OP_EXTENDED)); bits; bits &= bits - 1) {
        uint32_t tag = (uint32_t)words[__builtin_ctz(bits)];
        splitter->deltas->payload_count += pt_tag_payload_words(tag);
        splitter->deltas->has_switch |= pt_tag_is_switch(tag);
    }
    pt_avx2_store(splitter->deltas->steps + start,
                  LOOK_UP(ops, 0, 0, -1, -1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0));
    pt_avx2_store(splitter->deltas->buckets + start, buckets);
    __m256i byte = _mm256_set1_epi16(0xff);
    put_low_bits(splitter,
                 pt_avx2_order_packed(_mm256_packus_epi16(deltas[0] & byte, deltas[1] & byte)),
                 buckets);
    return true;
}

static PT_AVX2 void split_with_avx2(struct pt_deltas *deltas, const uint64_t *words, size_t count)
{
    struct splitter splitter = {deltas, .next_byte = deltas->low_bits};
    for (size_t start = 0; start < count;) {
        size_t end = count - start < BLOCK ? count : start + BLOCK;
        split_range(&splitter, words, start, end);
        start = end;
        if (splitter.now == words[start - 1] >> 32 && splitter.now <= PT_CHUNK_SPAN_MAX)
            while (count - start >= BLOCK && split_block(&splitter, words, start))
                start += BLOCK;
    }
    finish_split(&splitter);
}

/* Unlike memchr, this does not start afresh after each escape. Returns how far it has searched. */
static PT_AVX2 size_t gather_escapes_with_avx2(const struct pt_deltas *deltas, size_t count,
                                               uint8_t **escaped)
{
    const __m256i escape = BYTES(PT_RESIDUAL_ESCAPE);
    uint8_t *out = *escaped;
    size_t at = 0;
    for (; count - at >= 64; at += 64) {
        uint64_t bits = pt_avx2_equal_bytes(pt_avx2_load(deltas->residuals + at + 32), escape);
        bits = bits << 32 | pt_avx2_equal_bytes(pt_avx2_load(deltas->residuals + at), escape);
        for (; bits; bits &= bits - 1)
            *out++ = deltas->buckets[at + (size_t)__builtin_ctzll(bits)];
    }
    *escaped = out;
    return at;
}

#endif

void pt_deltas_split(struct pt_deltas *deltas, const uint64_t *words, size_t count)
{
    deltas->payload_count = 0;
    deltas->has_switch = false;
#ifdef __x86_64__
    if (pt_cpu_uses_avx2()) {
        split_with_avx2(deltas, words, count);
        return;
    }
#endif
    struct splitter splitter = {deltas, .next_byte = deltas->low_bits};
    split_range(&splitter, words, 0, count);
    finish_split(&splitter);
}

size_t pt_deltas_pack(struct pt_deltas *deltas, size_t count, uint8_t *escaped)
{
    const uint8_t *at = deltas->residuals, *end = at + count;
    uint8_t *out = escaped;
#ifdef __x86_64__
    if (pt_cpu_uses_avx2())
        at += gather_escapes_with_avx2(deltas, count, &out);
#endif
    for (; (at = memchr(at, PT_RESIDUAL_ESCAPE, (size_t)(end - at))); at++)
        *out++ = deltas->buckets[at - deltas->residuals];
    deltas->residuals[count] = 0;
    for (size_t i = 0; i < (count + 1) / 2; i++) {
        uint16_t pair = pt_get16(&deltas->residuals[2 * i]);
        deltas->packed_residuals[i] = (uint8_t)(pair | pair >> 4);
    }
    return (size_t)(out - escaped);
}
