/* Mutes functions that prove hot and tiny.
 *
 * sys.monitoring can only silence a function in all of its frames at once. So a function first
 * drains: new calls are hidden, while those that were recorded get their exits. */
#pragma once

#include "format/config/settings.h"
#include "format/trace/event.h"

/* As a recording begins. */
void pt_throttle_start(const struct pt_settings *recording, uint32_t generation);

/* Whether the throttle will look at this symbol. */
bool pt_throttle_admit(uint32_t symbol, uint32_t generation);

/* Whether a function that was muted in that generation stays so; if it does, the trace says it. */
bool pt_throttle_inherits(uint32_t generation, uint32_t symbol);

/* Records an admitted symbol's event, or hides it. True once no event of it matters any more. */
bool pt_throttle_record(uint32_t symbol, enum pt_op op);

/* Whether its new calls are left out. */
bool pt_throttle_hides(uint32_t symbol);

/* Tells that a frame of it is recorded whose entry was not seen, so that it can't be known to have
 * drained. It may still be hidden, but its events keep coming. */
void pt_throttle_pin(uint32_t symbol);
