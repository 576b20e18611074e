/* The frames that are open on a thread, followed from its events. */
#pragma once

#include "format/trace/event.h"

#include <stddef.h>

/* An exit closes the innermost frame of its symbol among this many, with those above it.
 * If there is none it is ignored. The writer's stated stacks and the replay share this rule. */
#define PT_EXIT_SEARCH_DEPTH 64

/* Zero-initialized, it is empty. */
struct pt_stack {
    uint32_t *frames; /* PT_OP_OPEN tags from index 1, outermost first; index 0 matches no exit */
    uint32_t depth;
    uint32_t capacity;
    uint64_t id;  /* of the last PT_EVENT_SWITCH */
    bool unknown; /* memory ran out */
};

/* Applies events. `payload` is theirs, in order. */
void pt_stack_follow(struct pt_stack *stack, const uint32_t *tags, size_t count,
                     const uint64_t *payload);

/* A range of a slot's events whose tags repeat those of a range that starts earlier. */
struct pt_repeat {
    uint32_t start, end;
};

/* A shorter repeat is followed faster event by event. */
#define PT_LONG_REPEAT 40

/* A slot's events, with what the encoder has found out about them. */
struct pt_slot_events {
    const uint64_t *words;
    size_t count, word_count;
    /* For each event, 1 if it enters a frame, -1 if it leaves one, and else 0. Thirty-two bytes
     * before and after these must be readable. */
    const int8_t *steps;
    const struct pt_repeat *repeats; /* in order, none overlapping */
    size_t repeat_count;
    bool has_switch;
};

/* As pt_stack_follow, with the same result, but faster. */
void pt_stack_follow_slot(struct pt_stack *stack, const struct pt_slot_events *events);

/* Frees the frames and leaves the stack empty. */
void pt_stack_release(struct pt_stack *stack);
