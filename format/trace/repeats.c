#include "format/trace/repeats.h"

#include "format/base/avx2.h"

/* The hash covers this many tags, which is also the shortest repeat that is worth storing. */
#define HASHED_TAGS 8

/* A repeat's estimates come from its source's, so a short distance makes each step wait for the
 * last. A long repeat of a tight loop is therefore cut after this many events, and goes on from a
 * source that lies more turns of the loop back. */
#define FAST_DISTANCE 128

struct finder {
    const uint64_t *words;
    size_t count;
    const uint8_t *buckets;
    uint8_t *estimates, *residuals, *out;
    uint32_t last_literal;
    bool has_avx2; /* a constant in each copy of the code */
};

PT_ALWAYS_INLINE bool same_tag(const uint64_t *words, size_t left, size_t right)
{
    return (uint32_t)words[left] == (uint32_t)words[right];
}

PT_ALWAYS_INLINE size_t hash_at(const uint64_t *words)
{
    uint64_t mixed = 0;
    for (size_t i = 0; i < HASHED_TAGS; i++)
        mixed ^= (uint64_t)(uint32_t)words[i] << 5 * i;
    return mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PT_REPEATS_HASH_BITS);
}

#ifdef __x86_64__
/* Compares the tags of eight events. */
static inline PT_AVX2 __m256i compare_8_tags(const uint64_t *left, const uint64_t *right)
{
    return pt_avx2_low_halves(_mm256_cmpeq_epi32(pt_avx2_load(left), pt_avx2_load(right)),
                              _mm256_cmpeq_epi32(pt_avx2_load(left + 4), pt_avx2_load(right + 4)));
}

/* A bit for each of 32 events, set if their tags differ. */
static inline PT_AVX2 uint32_t compare_32_tags(const uint64_t *left, const uint64_t *right)
{
    __m256i halves[2];
    for (size_t i = 0; i < 2; i++)
        halves[i] = _mm256_packs_epi32(compare_8_tags(left + 16 * i, right + 16 * i),
                                       compare_8_tags(left + 16 * i + 8, right + 16 * i + 8));
    return ~(uint32_t)_mm256_movemask_epi8(
        pt_avx2_order_packed(_mm256_packs_epi16(halves[0], halves[1])));
}
#endif

/* How many events from `at` on have the same tags as those from `source` on. */
PT_ALWAYS_INLINE size_t repeat_length(const struct finder *finder, size_t source, size_t at)
{
    size_t length = 0, most = finder->count - at;
#ifdef __x86_64__
    for (; finder->has_avx2 && most - length >= 32; length += 32) {
        uint32_t differences =
            compare_32_tags(finder->words + source + length, finder->words + at + length);
        if (differences)
            return length + (size_t)__builtin_ctz(differences);
    }
#endif
    while (length < most && same_tag(finder->words, source + length, at + length))
        length++;
    return length;
}

PT_ALWAYS_INLINE uint8_t residual_of(uint8_t bucket, uint8_t estimate)
{
    uint8_t residual = (uint8_t)(bucket - pt_residual_base(estimate));
    return residual < PT_RESIDUAL_ESCAPE ? residual : PT_RESIDUAL_ESCAPE;
}

/* Writes the count of the events from `start` to `end`, and then each one's tag. */
PT_ALWAYS_INLINE void put_literals(struct finder *finder, size_t start, size_t end)
{
    finder->out = pt_put_varint(finder->out, end - start);
    for (size_t i = start; i < end; i++) {
        uint32_t tag = (uint32_t)finder->words[i];
        finder->out = pt_put_varint(finder->out, pt_zigzag(tag - finder->last_literal));
        finder->last_literal = tag;
        uint8_t bucket = finder->buckets[i];
        finder->residuals[i] = residual_of(bucket, PT_LITERAL_ESTIMATE);
        finder->estimates[i] = (uint8_t)(4 * bucket);
    }
}

PT_ALWAYS_INLINE void predict_vector(const uint8_t *restrict earlier,
                                     const uint8_t *restrict buckets, uint8_t *restrict residuals,
                                     uint8_t *restrict estimates)
{
    for (size_t i = 0; i < PT_BUCKET_VECTOR; i++) {
        residuals[i] = residual_of(buckets[i], earlier[i]);
        estimates[i] = pt_estimate_next(earlier[i], buckets[i]);
    }
}

/* What this writes past the repeat's end is overwritten for the events that follow. */
PT_ALWAYS_INLINE void put_repeat(struct finder *finder, size_t start, size_t length,
                                 size_t distance)
{
    finder->out = pt_put_varint(finder->out, length);
    pt_put16(finder->out, (uint16_t)distance);
    finder->out += sizeof(uint16_t);
    size_t step = distance < PT_BUCKET_VECTOR ? distance : PT_BUCKET_VECTOR;
    for (size_t at = start; at < start + length; at += step) {
        uint8_t earlier[PT_BUCKET_VECTOR];
        pt_copy_vector(earlier, finder->estimates + at - distance);
        predict_vector(earlier, finder->buckets + at, finder->residuals + at,
                       finder->estimates + at);
    }
}

/* It looks up and remembers only the events that no repeat covers. Those follow the places where a
 * program takes different paths, so the next repeat is likely to start at one of them too. */
PT_ALWAYS_INLINE uint8_t *find_repeats(struct finder finder, struct pt_repeats *repeats)
{
    const uint64_t *words = finder.words;
    size_t done = 0; /* the events before this are written */
    for (size_t at = 1; at + HASHED_TAGS <= finder.count;) {
        uint16_t *seen = &repeats->last_seen[hash_at(words + at)];
        size_t source = *seen, distance = at - source;
        PT_ASSUME(distance);
        *seen = (uint16_t)at;
        size_t length = same_tag(words, source, at) ? repeat_length(&finder, source, at) : 0;
        if (length < HASHED_TAGS) {
            at++;
            continue;
        }
        for (; at > done && at > distance && same_tag(words, at - 1, at - 1 - distance); at--)
            length++;
        put_literals(&finder, done, at);
        done = at + length;
        /* This entry is written in any case, to save a branch that would be mispredicted. */
        repeats->long_ones[repeats->long_count] = (struct pt_repeat){(uint32_t)at, (uint32_t)done};
        repeats->long_count += length >= PT_LONG_REPEAT;
        if (distance < FAST_DISTANCE && length > 2 * (size_t)FAST_DISTANCE) {
            put_repeat(&finder, at, FAST_DISTANCE, distance);
            at += FAST_DISTANCE;
            put_literals(&finder, at, at);
            distance += FAST_DISTANCE / distance * distance;
        }
        put_repeat(&finder, at, done - at, distance);
        at = done;
    }
    if (done < finder.count)
        put_literals(&finder, done, finder.count);
    return finder.out;
}

#ifdef __x86_64__
static PT_AVX2 uint8_t *find_with_avx2(struct finder finder, struct pt_repeats *repeats)
{
    finder.has_avx2 = true;
    return find_repeats(finder, repeats);
}
#endif

uint8_t *pt_repeats_encode(struct pt_repeats *repeats, struct pt_deltas *deltas,
                           const uint64_t *words, size_t count, uint8_t *out)
{
    const struct finder finder = {
        words, count, deltas->buckets, repeats->estimates, deltas->residuals, out};
    repeats->long_count = 0;
    memset(repeats->last_seen, 0, sizeof repeats->last_seen);
#ifdef __x86_64__
    if (pt_cpu_uses_avx2())
        return find_with_avx2(finder, repeats);
#endif
    return find_repeats(finder, repeats);
}
