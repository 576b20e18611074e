/* Turns buffers into compressed records. An encoder serves one thread at a time. */
#pragma once

#include "format/trace/chunk.h"
#include "format/trace/stack.h"

struct pt_encoder;

/* A finished record, valid until its encoder makes another of that type.
 * Its size is 0 after a failure. */
struct pt_encoded {
    const uint8_t *bytes;
    size_t size;
};

/* NULL if memory ran out. */
struct pt_encoder *pt_encoder_new(void);
void pt_encoder_free(struct pt_encoder *encoder);

/* Encodes the first head->event_count events of a live slot's `word_count` words.
 *
 * The caller sets the head's thread, tid, sequence, event_count, start_ns, start_unix_ns and
 * unit_ns; the rest is filled in. `stack` is stated in the chunk and then advanced past it; NULL
 * states none. Fails if memory runs out, or if the events and their payload do not fit the words
 * or the limits of chunk.h. */
struct pt_encoded pt_encode_chunk(struct pt_encoder *encoder, struct pt_chunk_head *head,
                                  const uint64_t *words, size_t word_count, struct pt_stack *stack);

/* Encodes up to PT_ENTRIES_MAX bytes of entries. */
struct pt_encoded pt_encode_entries(struct pt_encoder *encoder, const uint8_t *entries,
                                    size_t size);
