/* Little-endian fields and varints, and the few macros that every file needs. */
#pragma once

#include "format/base/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Columns and live buffers are arrays of native integers. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pytrace needs a little-endian machine");

#define PT_VARINT_MAX 10
#define PT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* States what is always true, where the static analyzer can't work that out. */
#define PT_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

/* -1, 0 or 1, as qsort wants. */
#define PT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void pt_put16(uint8_t *at, uint16_t value)
{
    memcpy(at, &value, sizeof value);
}

static inline void pt_put32(uint8_t *at, uint32_t value)
{
    memcpy(at, &value, sizeof value);
}

static inline void pt_put64(uint8_t *at, uint64_t value)
{
    memcpy(at, &value, sizeof value);
}

static inline uint16_t pt_get16(const uint8_t *at)
{
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t pt_get32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t pt_get64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* Writes unsigned LEB128 and returns the byte after it. */
static inline uint8_t *pt_put_varint(uint8_t *at, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Advances *at. False if the number runs past `end` or is longer than PT_VARINT_MAX. */
static inline bool pt_get_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
