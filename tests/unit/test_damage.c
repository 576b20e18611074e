/* Accidents to a trace file: each is reported, once, and every whole chunk is still read. */
#include "tests/unit/sample.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNKS 4
#define ALL_EVENTS ((uint64_t)CHUNKS * SAMPLE_CHUNK_EVENTS)

struct layout {
    size_t names;
    size_t chunks[CHUNKS + 1]; /* the last is the end record */
};

/* Two threads take turns. */
static struct layout build(struct sample *sample, uint64_t flags)
{
    sample_begin(sample, flags, NULL);
    struct layout layout = {.names = sample_add_symbol(sample, 1)};
    for (uint32_t i = 0; i < CHUNKS; i++)
        layout.chunks[i] = sample_add_chunk(sample, 1 + i % 2, i / 2);
    layout.chunks[CHUNKS] = sample_add_end(sample);
    return layout;
}

static uint64_t events_before(const struct layout *layout, size_t size)
{
    uint64_t events = 0;
    for (size_t i = 0; i < CHUNKS; i++)
        events += layout->chunks[i + 1] <= size ? SAMPLE_CHUNK_EVENTS : 0;
    return events;
}

static struct reading expect(const struct sample *sample, size_t faults, uint64_t events)
{
    struct reading reading = sample_read(sample);
    assert_int_equal(reading.status, PT_READ_OK);
    assert_int_equal(reading.faults, faults);
    assert_int_equal(reading.events, events);
    return reading;
}

static void whole_file(void **state)
{
    struct sample *sample = *state;
    struct pt_identity identity;
    build(sample, PT_PROCESS_HAS_LIVE_FILE);
    struct reading reading = expect(sample, 0, ALL_EVENTS);
    assert_true(reading.complete && !reading.tail_missing && reading.entries == 2);
    assert_int_equal(pt_identity_read(sample->path, &identity), PT_READ_OK);
    assert_true(identity.pid == 42 && identity.ppid == 41 && identity.rank == 3);
    assert_string_equal(identity.run, "run");
    assert_int_equal(identity.argv_size, 14);
    assert_memory_equal(identity.argv, "python\0app.py", 14);
    pt_identity_release(&identity);
}

static void cut_at_every_byte(void **state)
{
    struct sample *sample = *state;
    struct layout layout = build(sample, PT_PROCESS_HAS_LIVE_FILE);
    while (--sample->size >= PT_FILE_HEADER_SIZE)
        assert_true(expect(sample, 1, events_before(&layout, sample->size)).tail_missing);
    for (; sample->size; sample->size--)
        assert_int_equal(sample_read(sample).status, PT_READ_DAMAGED);
    assert_int_equal(sample_read(sample).status, PT_READ_EMPTY);
}

static void cut_with_buffers_in_memory_is_an_ending(void **state)
{
    struct sample *sample = *state;
    struct layout layout = build(sample, 0);
    while (--sample->size >= layout.names)
        assert_true(expect(sample, 0, events_before(&layout, sample->size)).tail_missing);
}

static void cut_below_what_the_live_file_says(void **state)
{
    struct sample *sample = *state;
    struct layout layout = build(sample, PT_PROCESS_HAS_LIVE_FILE);
    sample_add_live_file(sample);
    sample->live->trace_size = layout.chunks[2];
    while (--sample->size >= PT_FILE_HEADER_SIZE)
        expect(sample, sample->size < layout.chunks[2], events_before(&layout, sample->size));
    sample->size = 0;
    assert_int_equal(sample_read(sample).status, PT_READ_DAMAGED);
    sample->live->trace_size = 0;
    for (; sample->size < layout.names; sample->size++)
        assert_int_equal(sample_read(sample).status, PT_READ_UNBORN);
}

static void flip_every_bit(void **state)
{
    struct sample *sample = *state;
    struct layout layout = build(sample, PT_PROCESS_HAS_LIVE_FILE);
    for (size_t at = 0; at < sample->size; at++)
        for (unsigned bit = 0; bit < 8; bit++) {
            bool in_chunk = at >= layout.chunks[0] && at < layout.chunks[CHUNKS];
            sample->bytes[at] ^= 1 << bit;
            struct reading reading =
                expect(sample, 1, ALL_EVENTS - (in_chunk ? SAMPLE_CHUNK_EVENTS : 0));
            assert_int_equal(reading.guessed, at >= PT_FILE_HEADER_SIZE && at < layout.names);
            sample->bytes[at] ^= 1 << bit;
        }
}

static void drop_every_byte_of_a_chunk(void **state)
{
    struct sample *sample = *state;
    struct layout layout = build(sample, PT_PROCESS_HAS_LIVE_FILE);
    for (size_t at = layout.chunks[1]; at < layout.chunks[2]; at++) {
        build(sample, PT_PROCESS_HAS_LIVE_FILE);
        sample_splice(sample, at, 1, "", 0);
        expect(sample, 1, ALL_EVENTS - SAMPLE_CHUNK_EVENTS);
    }
}

static void drop_a_whole_record(void **state)
{
    struct sample *sample = *state;
    for (size_t i = 0; i < CHUNKS; i++) {
        struct layout layout = build(sample, 0);
        sample_splice(sample, layout.chunks[i], layout.chunks[i + 1] - layout.chunks[i], "", 0);
        expect(sample, 1, ALL_EVENTS - SAMPLE_CHUNK_EVENTS);
    }
    struct layout layout = build(sample, 0);
    sample_splice(sample, PT_FILE_HEADER_SIZE, layout.names - PT_FILE_HEADER_SIZE, "", 0);
    assert_true(expect(sample, 1, ALL_EVENTS).guessed);
}

static void repeated_chunk_counts_once(void **state)
{
    struct sample *sample = *state;
    sample->size = build(sample, 0).chunks[CHUNKS];
    sample_add_chunk(sample, 1, 0);
    assert_string_equal(expect(sample, 1, ALL_EVENTS).first_fault, "a chunk is repeated");
}

static void data_after_the_end(void **state)
{
    build(*state, 0);
    sample_add_chunk(*state, 1, 2);
    expect(*state, 1, ALL_EVENTS);
}

static void name_stands_in_for_a_lost_start(void **state)
{
    struct sample *sample = *state;
    struct pt_image *image;
    memset(sample->bytes, 0, build(sample, 0).names + 1);
    expect(sample, 2, ALL_EVENTS);
    assert_int_equal(pt_image_open(sample->path, &image), PT_READ_OK);
    const struct pt_identity *identity = &pt_image_facts(image)->identity;
    assert_string_equal(identity->run, "named");
    assert_string_equal(identity->host, "file");
    assert_true(identity->pid == 7 && identity->start_ns == SAMPLE_START_NS);
    pt_image_close(image);
}

/* A search that started again at each false mark would not get through these. */
static void megabytes_of_false_sync_marks(void **state)
{
    struct sample *sample = *state;
    uint8_t mark[20] = PT_RECORD_SYNC;
    pt_put32(mark + 12, PT_RECORD_HEAD_MAX);
    sample->size = build(sample, 0).chunks[CHUNKS];
    for (size_t i = 0; i < 200000; i++)
        sample_append(sample, (struct pt_encoded){mark, sizeof mark});
    sample_add_chunk(sample, 1, 2);
    expect(sample, 1, ALL_EVENTS + SAMPLE_CHUNK_EVENTS);
}

static void things_that_are_no_trace(void **state)
{
    struct sample *sample = *state;
    assert_int_equal(read_everything(sample->path).status, PT_READ_SYSTEM);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(read_everything(sample->directory).status, PT_READ_SYSTEM);
    assert_int_equal(errno, EISDIR);
    assert_int_equal(read_everything("/dev/zero").status, PT_READ_FOREIGN);
    assert_int_equal(mkfifo(sample->path, 0600), 0);
    assert_int_equal(read_everything(sample->path).status, PT_READ_FOREIGN);
    unlink(sample->path);
    memset(sample->bytes, 'x', 100);
    for (sample->size = 1; sample->size < 100; sample->size++)
        assert_int_equal(sample_read(sample).status, PT_READ_FOREIGN);
}

static void file_changes_after_opening(void **state)
{
    struct sample *sample = *state;
    struct pt_image *image;
    struct pt_chunk chunk;
    struct pt_decoder *decoder = pt_decoder_new();
    struct layout layout = build(sample, 0);
    sample_save(sample);
    assert_int_equal(pt_image_open(sample->path, &image), PT_READ_OK);
    const struct pt_chunk_ref *refs = pt_image_facts(image)->threads[0].chunks;
    unlink(sample->path);
    assert_int_equal(pt_decoder_load(decoder, image, refs, &chunk), PT_READ_SYSTEM);
    sample->size = layout.chunks[1];
    sample_save(sample);
    assert_int_equal(pt_decoder_load(decoder, image, refs, &chunk), PT_READ_OK);
    assert_int_equal(pt_decoder_load(decoder, image, refs + 1, &chunk), PT_READ_DAMAGED);
    pt_image_close(image);
    pt_decoder_free(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(whole_file),
        SAMPLE_TEST(cut_at_every_byte),
        SAMPLE_TEST(cut_with_buffers_in_memory_is_an_ending),
        SAMPLE_TEST(cut_below_what_the_live_file_says),
        SAMPLE_TEST(flip_every_bit),
        SAMPLE_TEST(drop_every_byte_of_a_chunk),
        SAMPLE_TEST(drop_a_whole_record),
        SAMPLE_TEST(repeated_chunk_counts_once),
        SAMPLE_TEST(data_after_the_end),
        SAMPLE_TEST(name_stands_in_for_a_lost_start),
        SAMPLE_TEST(megabytes_of_false_sync_marks),
        SAMPLE_TEST(things_that_are_no_trace),
        SAMPLE_TEST(file_changes_after_opening),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
