/* Helpers for code that uses AVX2. On other machines this declares nothing. */
#pragma once

#include "format/base/cpu.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <stdint.h>

/* Marks a function that may run only if pt_cpu_uses_avx2(). What it calls is compiled into it. */
#define PT_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt"), flatten))

/* Sixteen bytes in each half of a vector, as _mm256_shuffle_epi8 needs them. */
#define PT_AVX2_TABLE(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

static inline PT_AVX2 __m256i pt_avx2_load(const void *address)
{
    return _mm256_loadu_si256(address);
}

static inline PT_AVX2 void pt_avx2_store(void *address, __m256i value)
{
    _mm256_storeu_si256(address, value);
}

/* A bit for each byte that is equal in the two. */
static inline PT_AVX2 uint32_t pt_avx2_equal_bytes(__m256i left, __m256i right)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(left, right));
}

/* The low or the high halves of eight 64-bit words, in the order 0 1 4 5 2 3 6 7. */
static inline PT_AVX2 __m256i pt_avx2_low_halves(__m256i first, __m256i second)
{
    return (__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88);
}

static inline PT_AVX2 __m256i pt_avx2_high_halves(__m256i first, __m256i second)
{
    return (__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0xdd);
}

/* Puts 32 bytes in order that were packed down from four such vectors of halves. */
static inline PT_AVX2 __m256i pt_avx2_order_packed(__m256i bytes)
{
    return _mm256_shuffle_epi8(_mm256_permute4x64_epi64(bytes, 0xd8),
                               PT_AVX2_TABLE(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15));
}

#endif
