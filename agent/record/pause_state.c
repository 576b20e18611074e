#include "agent/record/pause_state.h"

#include "format/trace/run_state.h"

static atomic_bool process_is_paused;
static _Atomic uint64_t followed_order; /* 0 before the first */

bool pt_pause_state_is_paused(uint64_t order)
{
    return order == followed_order ? process_is_paused : pt_order_is_pause(order);
}

bool pt_pause_state_is_recording_under(uint64_t order)
{
    return order == followed_order && !process_is_paused;
}

void pt_pause_state_set(uint64_t order, bool paused)
{
    atomic_store(&process_is_paused, paused);
    atomic_store(&followed_order, order);
}

void pt_pause_state_reset(void)
{
    pt_pause_state_set(0, false);
}
