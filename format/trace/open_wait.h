/* Turns the wait that a slot's header shows into the last event of the slot's chunk. A reader does
 * this for a process that is running or was killed, and the agent for its threads at exit. */
#pragma once

#include "format/trace/chunk.h"
#include "format/trace/live.h"

/* The event, its two numbers and its text. */
#define PT_OPEN_WAIT_WORDS_MAX (3 + PT_LIVE_TARGET_MAX / sizeof(uint64_t))

/* Copies the slot's events and their payload to `out`, adds the wait, and counts it in `head`. The
 * slot has `word_count` words, and `out` has PT_OPEN_WAIT_WORDS_MAX more. The events must be valid,
 * but the wait's fields need not be. False, with `head` unchanged, if those make no sense. */
bool pt_open_wait_append(const struct pt_live_slot *slot, size_t word_count,
                         struct pt_chunk_head *head, uint64_t *out);
