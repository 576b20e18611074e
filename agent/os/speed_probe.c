#include "agent/os/speed_probe.h"

#include "agent/os/clock.h"

#include <sys/param.h>

#define TURNS 32
#define STEPS_PER_TURN 8

static __attribute__((noinline)) void step(volatile uint64_t *cells, unsigned turn)
{
    cells[0] = cells[8] + turn;
    cells[1] = cells[9] ^ turn;
    cells[2] = cells[10] + turn;
    cells[3] = cells[11] | turn;
}

/* Aligned, so that its speed does not depend on where the linker puts it. */
static __attribute__((noinline, aligned(64))) uint64_t time_turns_ns(void)
{
    _Alignas(64) volatile uint64_t cells[16] = {0};
    uint64_t start_ns = pt_clock_ns();
    for (unsigned turn = 0; turn < TURNS; turn++) {
        for (unsigned i = 0; i < STEPS_PER_TURN; i++)
            step(cells, turn);
        cells[0] = pt_clock_ticks();
    }
    return pt_clock_ns() - start_ns;
}

uint64_t pt_speed_probe_ps(void)
{
    if (!pt_clock_uses_counter())
        return 0;
    /* The median of three leaves out a round that was cold or interrupted. */
    uint64_t a = time_turns_ns(), b = time_turns_ns(), c = time_turns_ns();
    return MAX(MIN(a, b), MIN(MAX(a, b), c)) * 1000 / TURNS;
}
