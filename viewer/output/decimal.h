/* Decimal numbers for output that is too hot for printf. Each function returns the byte after the
 * number, and may touch PT_DECIMAL_MAX bytes. */
#pragma once

#include "format/base/bytes.h"

#define PT_DECIMAL_MAX 32

/* "000", "001" ... "999", each in four bytes. */
extern const char pt_decimal_triples[1000][4];

static inline char *pt_put_triple(char *out, uint64_t value)
{
    memcpy(out, pt_decimal_triples[value], 4);
    return out + 3;
}

static inline char *pt_put_decimal(char *out, uint64_t value)
{
    uint16_t lower[6];
    unsigned count = 0;
    for (; value >= 1000; value /= 1000)
        lower[count++] = (uint16_t)(value % 1000);
    unsigned zeros = (value < 10) + (value < 100);
    pt_put32((uint8_t *)out, pt_get32((const uint8_t *)pt_decimal_triples[value]) >> 8 * zeros);
    out += 3 - zeros;
    while (count)
        out = pt_put_triple(out, lower[--count]);
    return out;
}

/* 1234 gives 1.234 */
static inline char *pt_put_thousandths(char *out, uint64_t value)
{
    out = pt_put_decimal(out, value / 1000);
    *out++ = '.';
    return pt_put_triple(out, value % 1000);
}
