/* Tells whether bytecode has a loop. A reader needs that to tell a long call of native code from a
 * Python loop that makes no calls, since neither leaves any event. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether these bytes, a `co_code` of Python 3.`minor`, can jump backwards. From 3.11 an `await`
 * does so too, and from 3.12 so can the end of an exception handler. */
bool pt_bytecode_jumps_back(const uint8_t *bytes, size_t size, unsigned minor);
