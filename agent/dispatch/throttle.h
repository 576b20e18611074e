/* Mutes functions that prove hot and tiny.
 *
 * sys.monitoring can only silence a function in all of its frames at once. So a function first
 * drains: new calls are hidden, while those that were recorded get their exits. */
#pragma once

#include "format/config/settings.h"
#include "format/trace/event.h"

/* As a recording begins. */
void pt_throttle_start(const struct pt_settings *recording, uint32_t generation);

/* Starts to count a function's calls. False if the throttle is off, or has no room for it. */
bool pt_throttle_admit(uint32_t symbol, uint32_t generation);

/* Whether a function that was muted in that generation stays muted, as in a forked child. If so,
 * this notes it in the trace. */
bool pt_throttle_inherits(uint32_t generation, uint32_t symbol);

/* Records an admitted symbol's event, or hides it. True once no event of it matters any more. */
bool pt_throttle_record(uint32_t symbol, enum pt_op op);

/* Whether its new calls are left out. */
bool pt_throttle_hides(uint32_t symbol);

/* How many of the calling thread's innermost frames of an admitted symbol were left out. It needs
 * no GIL. */
uint32_t pt_throttle_hidden_frames(uint32_t symbol);

/* Tells that the function has an open frame whose entry was not counted. The throttle then can't
 * know when all its calls have ended, so it may hide new calls but never switches its events
 * off. */
void pt_throttle_pin(uint32_t symbol);
