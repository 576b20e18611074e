/* The clock. Times are CLOCK_MONOTONIC. Between two readings of it, the hot path extrapolates from
 * the cycle counter, which is cheaper to read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Event times are kept in units of 8 ns, about what reading the counter takes. */
#define PT_UNIT_SHIFT 3
#define PT_UNIT_NS (1u << PT_UNIT_SHIFT)

/* A simultaneous reading of the clock and the counter. For `window` ticks after it, the time is ns
 * + (elapsed ticks * rate >> 32). A window of 0 means that the counter must not be used. */
struct pt_clock_anchor {
    uint64_t ns;
    uint64_t ticks;
    uint64_t rate;
    uint64_t window;
};

static inline uint64_t pt_clock_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
#error "pytrace supports x86-64 and AArch64"
#endif
}

/* Finds out whether the kernel trusts the counter, and starts to measure its rate. */
void pt_clock_init(void);
bool pt_clock_uses_counter(void);

uint64_t pt_clock_ns(void);

/* Reads a thread's CPU clock, which takes a system call, and preserves errno. False if it fails. */
bool pt_clock_read_cpu(clockid_t clock, uint64_t *ns);

/* Converts a recent time of pt_clock_ns to Unix time. */
uint64_t pt_clock_to_unix(uint64_t ns);

/* Reads both clocks, and refines the rate. Any thread may call it. */
struct pt_clock_anchor pt_clock_take_anchor(void);
