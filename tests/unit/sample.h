/* Builds trace files and live files in a scratch directory. */
#pragma once

#include "format/trace/encoder.h"
#include "format/trace/live.h"
#include "format/trace/record.h"
#include "tests/unit/reading.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SAMPLE_START_NS 1000000
#define SAMPLE_UNIT_NS 4
#define SAMPLE_SLOT_SIZE 1024
#define SAMPLE_SLOT_WORDS ((SAMPLE_SLOT_SIZE - sizeof(struct pt_live_slot)) / sizeof(uint64_t))
#define SAMPLE_SLOTS 2
#define SAMPLE_LIVE_SIZE (PT_LIVE_SLOTS_OFFSET + SAMPLE_SLOTS * SAMPLE_SLOT_SIZE)
#define SAMPLE_CHUNK_EVENTS 6

struct sample {
    char directory[256];
    char path[PATH_MAX], live_path[PATH_MAX];
    struct pt_encoder *encoder;
    uint8_t *bytes; /* of the trace, which only sample_save writes out */
    size_t size;
    struct pt_live_header *live; /* mapped by sample_add_live_file */
};

/* A test whose state is an empty sample. */
#define SAMPLE_TEST(test) cmocka_unit_test_setup_teardown(test, sample_setup, sample_teardown)
int sample_setup(void **state);
int sample_teardown(void **state);

/* Starts again, with the header and process record of pid 42. `buffers` may be NULL. */
void sample_begin(struct sample *sample, uint64_t process_flags, const char *buffers);

/* Each of these appends a record and gives its offset. */
size_t sample_append(struct sample *sample, struct pt_encoded record);
size_t sample_add_symbol(struct sample *sample, uint32_t id);
size_t sample_add_chunk(struct sample *sample, uint32_t thread, uint32_t sequence);
size_t sample_add_end(struct sample *sample);

/* Replaces `size` bytes at `offset` with `new_size` others. */
void sample_splice(struct sample *sample, size_t offset, size_t size, const void *bytes,
                   size_t new_size);

/* Gives the record at `offset` checksums that are right for its present content. */
void sample_reseal(struct sample *sample, size_t offset);

void sample_save(const struct sample *sample);
struct reading sample_read(const struct sample *sample); /* saves first */

/* Creates a live file with empty slots, which states the trace's present size. */
void sample_add_live_file(struct sample *sample);
struct pt_live_slot *sample_slot(const struct sample *sample, size_t index);

/* Fills a slot with what sample_add_chunk would write. */
void sample_fill_slot(struct sample *sample, size_t index, uint32_t thread, uint32_t sequence);
void sample_add_pending_symbol(struct sample *sample, uint32_t id);

static inline uint64_t event_word(uint32_t time, uint32_t tag)
{
    return (uint64_t)time << 32 | tag;
}

/* A seeded generator: the same numbers on every machine. */
uint32_t random_below(uint64_t *seed, uint32_t limit);
