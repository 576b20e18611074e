#include "format/trace/stack.h"

#include "format/base/avx2.h"
#include "format/base/bytes.h"

#include <stdlib.h>

/* Room is reserved for this many events at once, which keeps the check out of the inner loop. */
#define BLOCK 256

/* Turns either exit op, with its low bit set, into the op that frames are kept with. */
#define EXIT_TO_FRAME (PT_OP_UNWIND ^ PT_OP_OPEN)

/* Makes room for `count` more frames. False if the stack is unknown, as it is after a failure. */
static bool reserve(struct pt_stack *stack, size_t count)
{
    size_t needed = stack->depth + count + 2;
    if (stack->unknown || needed <= stack->capacity)
        return !stack->unknown;
    uint32_t *frames =
        needed <= UINT32_MAX / 2 ? realloc(stack->frames, 2 * needed * sizeof *frames) : NULL;
    stack->unknown = !frames;
    if (!frames)
        return false;
    frames[0] = 0; /* its op is not a frame's, so it matches no exit */
    stack->frames = frames;
    stack->capacity = (uint32_t)(2 * needed);
    return true;
}

static inline uint32_t frame_of(uint32_t tag)
{
    return (tag & ~7u) | PT_OP_OPEN;
}

/* Zero if the tag is an exit from this frame. */
static inline uint32_t exit_mismatch(uint32_t tag, uint32_t frame)
{
    return frame ^ (tag | 1) ^ EXIT_TO_FRAME;
}

static size_t depth_after_stray_exit(const uint32_t *frames, size_t depth, uint32_t tag)
{
    for (size_t at = depth; at > 0 && depth - at < PT_EXIT_SEARCH_DEPTH; at--)
        if (pt_tag_symbol(frames[at]) == pt_tag_symbol(tag))
            return at - 1;
    return depth;
}

/* A walk over events, whose tags lie `tag_size` bytes apart. */
struct walk {
    struct pt_stack *stack;
    const uint8_t *tags;
    size_t tag_size;
    const uint64_t *payload; /* word i is at payload[i * payload_step] */
    ptrdiff_t payload_step;
    size_t payload_count;
    size_t counted_events, counted_words; /* the payload that the first events use */
};

static inline uint32_t tag_at(const struct walk *walk, size_t index)
{
    return pt_get32(walk->tags + index * walk->tag_size);
}

/* Only a switch needs its payload, so the words before it are not counted until there is one. */
static void take_stack_id(struct walk *walk, size_t index)
{
    for (; walk->counted_events < index; walk->counted_events++) {
        uint32_t tag = tag_at(walk, walk->counted_events);
        walk->counted_words += pt_tag_op(tag) == PT_OP_EXTENDED ? pt_tag_payload_words(tag) : 0;
    }
    if (walk->counted_words < walk->payload_count)
        walk->stack->id = walk->payload[(ptrdiff_t)walk->counted_words * walk->payload_step];
}

PT_ALWAYS_INLINE void follow_block(struct walk *walk, size_t tag_size, size_t start, size_t end)
{
    const uint8_t *tags = walk->tags;
    uint32_t *frames = walk->stack->frames;
    size_t depth = walk->stack->depth;
    for (size_t i = start; i < end; i++) {
        uint32_t tag = pt_get32(tags + i * tag_size);
        /* Entries and exits alternate unpredictably, so both take one path without a branch. */
        size_t enters = tag >> 2 & 1;
        if (PT_LIKELY(!(exit_mismatch(tag, frames[depth]) & (enters - 1)))) {
            frames[depth + 1] = frame_of(tag);
            depth += 2 * enters - 1;
        } else if (pt_tag_leaves(tag)) {
            depth = depth_after_stray_exit(frames, depth, tag);
        } else if (pt_tag_is_switch(tag)) {
            take_stack_id(walk, i);
            depth = 0;
        }
    }
    walk->stack->depth = (uint32_t)depth;
}

PT_ALWAYS_INLINE void follow_each(struct walk *walk, size_t tag_size, size_t start, size_t end)
{
    for (; start < end && reserve(walk->stack, BLOCK); start += BLOCK)
        follow_block(walk, tag_size, start, end - start < BLOCK ? end : start + BLOCK);
}

/* As follow_block in half the instructions, for events that have no switch among them. Stops at a
 * stray exit, and returns how far it has come. */
PT_ALWAYS_INLINE size_t step_through_block(struct pt_stack *stack,
                                           const struct pt_slot_events *events, size_t at,
                                           size_t end)
{
    const uint64_t *words = events->words;
    const int8_t *steps = events->steps;
    uint32_t *top = stack->frames + stack->depth;
#pragma GCC unroll 4
    for (; at < end; at++) {
        /* As a mask, an exit's step keeps all bits. Any other keeps at most bit 0, which is zero.
         */
        uint32_t frame = frame_of((uint32_t)words[at]);
        if (PT_UNLIKELY((*top ^ frame) & (uint32_t)steps[at]))
            break;
        top[1] = frame;
        top += steps[at];
    }
    stack->depth = (uint32_t)(top - stack->frames);
    return at;
}

PT_ALWAYS_INLINE size_t step_through(struct pt_stack *stack, const struct pt_slot_events *events,
                                     size_t at, size_t end)
{
    while (at < end && reserve(stack, BLOCK)) {
        size_t block_end = end - at < BLOCK ? end : at + BLOCK;
        at = step_through_block(stack, events, at, block_end);
        if (at < block_end)
            break;
    }
    return at;
}

#ifdef __x86_64__

/* Applies `combine` from the left, so that each byte covers itself and all before it. Zeros are
 * shifted in, which must not change the result. */
#define SCAN_BYTES(combine, bytes)                                                                 \
    ({                                                                                             \
        __m256i scan = combine(bytes, _mm256_slli_si256(bytes, 1));                                \
        scan = combine(scan, _mm256_slli_si256(scan, 2));                                          \
        scan = combine(scan, _mm256_slli_si256(scan, 4));                                          \
        scan = combine(scan, _mm256_slli_si256(scan, 8));                                          \
        __m256i last = _mm256_shuffle_epi8(scan, _mm256_set1_epi8(15));                            \
        combine(scan, _mm256_permute2x128_si256(last, last, 0x08));                                \
    })

/* Takes the first `count` of 32 steps, starting with *open frames, and updates that number. Returns
 * a bit for each step down that finds no frame open. */
static inline PT_AVX2 uint32_t find_unmatched(__m256i steps, size_t count, size_t *open)
{
    const __m256i positions = _mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908,
                                                 0x1716151413121110, 0x1f1e1d1c1b1a1918);
    if (count < 32)
        steps &= _mm256_cmpgt_epi8(_mm256_set1_epi8((char)count), positions);
    __m256i depths = SCAN_BYTES(_mm256_add_epi8, steps);
    __m256i limit = _mm256_set1_epi8((char)-(int)(*open < 32 ? *open : 32));
    __m256i is_below = _mm256_cmpgt_epi8(limit, depths);
    uint32_t unmatched = 0;
    if (_mm256_movemask_epi8(is_below)) {
        __m256i before = _mm256_sub_epi8(depths, steps);
        __m256i lowest_before = SCAN_BYTES(_mm256_min_epi8, before);
        unmatched =
            (uint32_t)_mm256_movemask_epi8(is_below & _mm256_cmpgt_epi8(lowest_before, depths));
    }
    *open += (size_t)((int8_t)_mm256_extract_epi8(depths, 31) + __builtin_popcount(unmatched));
    return unmatched;
}

/* Pushes the `count` frames that the events before `end` have left open, innermost first. Read
 * backwards, those are the entries that no exit matches. */
static inline PT_AVX2 void push_open_frames(struct pt_stack *stack,
                                            const struct pt_slot_events *events, size_t start,
                                            size_t end, size_t count)
{
    const __m256i reversal = PT_AVX2_TABLE(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    uint32_t *bottom = stack->frames + stack->depth;
    stack->depth += (uint32_t)count;
    for (size_t exits = 0; count; end -= 32) {
        __m256i steps = _mm256_shuffle_epi8(pt_avx2_load(events->steps + end - 32), reversal);
        steps = _mm256_sub_epi8(_mm256_setzero_si256(), _mm256_permute4x64_epi64(steps, 0x4e));
        for (uint32_t bits = find_unmatched(steps, end - start, &exits); bits; bits &= bits - 1)
            bottom[count--] =
                frame_of((uint32_t)events->words[end - 1 - (size_t)__builtin_ctz(bits)]);
    }
}

/* Follows a repeat, given that no stray exit came before it. An exit whose entry is within the
 * repeat then matches it, since it did so in the source. So only the other exits need checking, and
 * only the entries that stay open need pushing. If one of those exits is a stray, this changes
 * nothing and returns false. */
static PT_AVX2 bool follow_repeat(struct pt_stack *stack, const struct pt_slot_events *events,
                                  struct pt_repeat repeat)
{
    size_t depth = stack->depth, open = 0;
    for (size_t at = repeat.start; at < repeat.end; at += 32) {
        uint32_t bits = find_unmatched(pt_avx2_load(events->steps + at), repeat.end - at, &open);
        for (; bits; bits &= bits - 1)
            if (exit_mismatch((uint32_t)events->words[at + (size_t)__builtin_ctz(bits)],
                              stack->frames[depth--]))
                return false;
    }
    if (!reserve(stack, open))
        return false;
    stack->depth = (uint32_t)depth;
    push_open_frames(stack, events, repeat.start, repeat.end, open);
    return true;
}

/* Follows the events up to the end of the last repeat, unless it meets a stray exit first. Returns
 * how far it has come. */
static PT_AVX2 size_t follow_repeats(struct pt_stack *stack, const struct pt_slot_events *events)
{
    size_t done = 0;
    for (size_t i = 0; i < events->repeat_count; i++) {
        struct pt_repeat repeat = events->repeats[i];
        done = step_through(stack, events, done, repeat.start);
        if (done < repeat.start || !follow_repeat(stack, events, repeat))
            break;
        done = repeat.end;
    }
    return done;
}

#endif

void pt_stack_follow(struct pt_stack *stack, const uint32_t *tags, size_t count,
                     const uint64_t *payload)
{
    struct walk walk = {stack, (const uint8_t *)tags, sizeof *tags, payload, 1, SIZE_MAX};
    follow_each(&walk, sizeof *tags, 0, count);
}

void pt_stack_follow_slot(struct pt_stack *stack, const struct pt_slot_events *events)
{
    struct walk walk = {
        .stack = stack,
        .tags = (const uint8_t *)events->words,
        .tag_size = sizeof(uint64_t),
        .payload = events->words + events->word_count - 1,
        .payload_step = -1,
        .payload_count = events->word_count - events->count,
    };
    size_t done = 0;
#ifdef __x86_64__
    if (!events->has_switch && pt_cpu_uses_avx2())
        done = follow_repeats(stack, events);
#endif
    if (!events->has_switch)
        done = step_through(stack, events, done, events->count);
    follow_each(&walk, sizeof(uint64_t), done, events->count);
}

void pt_stack_release(struct pt_stack *stack)
{
    free(stack->frames);
    *stack = (struct pt_stack){0};
}
