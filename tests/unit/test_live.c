/* The live file: after a kill, when damaged, and while its writer runs. */
#include "tests/unit/sample.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RACE_CHUNK_EVENTS 100
#define RACE_CHUNKS_PER_THREAD 5
#define RACE_ROUNDS 40
#define RACE_READS 25 /* in a round */

/* Thread 1 has a chunk in the file and one in a slot; thread 2 has only a slot. */
static void build_killed(struct sample *sample, const char *buffers)
{
    sample_begin(sample, PT_PROCESS_HAS_LIVE_FILE, buffers);
    sample_add_symbol(sample, 1);
    sample_add_chunk(sample, 1, 0);
    sample_add_live_file(sample);
    sample_add_pending_symbol(sample, 2);
    sample_fill_slot(sample, 0, 2, 0);
    sample_fill_slot(sample, 1, 1, 1);
}

static struct reading expect_chunks(const struct sample *sample, size_t faults, uint64_t chunks)
{
    struct reading reading = sample_read(sample);
    assert_int_equal(reading.status, PT_READ_OK);
    assert_int_equal(reading.faults, faults);
    assert_int_equal(reading.events, chunks * SAMPLE_CHUNK_EVENTS);
    return reading;
}

static void killed_at_every_byte_of_a_seal(void **state)
{
    struct sample *sample = *state;
    build_killed(sample, NULL);
    struct reading before = expect_chunks(sample, 0, 3);
    assert_true(before.entries == 3 && !before.complete && !before.tail_missing);
    assert_int_equal(before.end_ns, sample_slot(sample, 1)->start_ns + 1000UL * SAMPLE_UNIT_NS);
    for (size_t start = sample_add_chunk(sample, 1, 1); sample->size > start; sample->size--)
        assert_int_equal(expect_chunks(sample, 0, 3).digest, before.digest);
}

static void facts_of_a_killed_process(void **state)
{
    struct sample *sample = *state;
    struct pt_image *image;
    build_killed(sample, NULL);
    sample->live->lost_events = 9;
    sample->live->stopped_ns = 5000000;
    sample_save(sample);
    assert_int_equal(pt_image_open(sample->path, &image), PT_READ_OK);
    const struct pt_image_facts *facts = pt_image_facts(image);
    assert_true(facts->stopped && facts->lost_events == 9 && facts->end_ns == 5000000);
    assert_true(facts->bytes > sample->size);
    assert_false(facts->threads[0].chunks[1].whole_stack);
    assert_true(facts->threads[1].chunks[0].whole_stack);
    pt_image_close(image);
}

static void live_file_in_its_own_directory_or_beside_the_trace(void **state)
{
    struct sample *sample = *state;
    char directory[300], moved[400];
    snprintf(directory, sizeof directory, "%s/buffers", sample->directory);
    snprintf(moved, sizeof moved, "%s%s", directory, strrchr(sample->live_path, '/'));
    build_killed(sample, directory);
    expect_chunks(sample, 0, 3);
    assert_int_equal(mkdir(directory, 0700) || rename(sample->live_path, moved), 0);
    expect_chunks(sample, 0, 3);
    assert_int_equal(unlink(moved) || rmdir(directory), 0);
    expect_chunks(sample, 1, 1);
}

static void malformed_slots(void **state)
{
    struct sample *sample = *state;
    build_killed(sample, NULL);
    struct pt_live_slot *slot = sample_slot(sample, 0);
    const struct {
        void *at;
        uint64_t value;
    } cases[] = {
        {(void *)&slot->state, SAMPLE_SLOT_WORDS + 1},
        {(void *)&slot->state, UINT32_MAX},
        {&slot->thread, 0},
        {&slot->start_ns, UINT64_MAX},
        {&slot->start_ns, INT64_MAX - 1},
        {&slot->words[1], 7},
        {&slot->words[1], event_word(UINT32_MAX, pt_tag(PT_OP_CALL, 1))},
        {&slot->words[1], pt_tag_extended(PT_EVENT_ARGUMENT, PT_PAYLOAD_MAX, 0)},
    };
    for (size_t i = 0; i < PT_COUNT_OF(cases); i++) {
        sample_fill_slot(sample, 0, 2, 0);
        pt_put64(cases[i].at, cases[i].value);
        expect_chunks(sample, 1, 2);
    }
}

static void malformed_live_file(void **state)
{
    struct sample *sample = *state;
    build_killed(sample, NULL);
    sample->live->slot_count = UINT64_MAX;
    expect_chunks(sample, 1, 3);
    build_killed(sample, NULL);
    sample->live->entries_state = UINT32_MAX;
    expect_chunks(sample, 1, 3);
    build_killed(sample, NULL);
    sample->live->entries_state += 1;
    assert_int_equal(expect_chunks(sample, 1, 3).entries, 3);
    build_killed(sample, NULL);
    sample->live->unit_ns++;
    assert_true(expect_chunks(sample, 1, 1).tail_missing);

    build_killed(sample, NULL);
    for (off_t size = SAMPLE_LIVE_SIZE - 1; size >= 0; size -= size > 200 ? 101 : 1) {
        assert_int_equal(truncate(sample->live_path, size), 0);
        expect_chunks(sample, 1, size >= SAMPLE_LIVE_SIZE - SAMPLE_SLOT_SIZE ? 2 : 1);
    }
    assert_int_equal(unlink(sample->live_path) || mkfifo(sample->live_path, 0600), 0);
    expect_chunks(sample, 1, 1);
}

/* The writer's Nth event calls symbol N, so the reader can tell any loss, repeat or mixture.
 * Its slot passes from thread to thread. It makes no assertion, as cmocka has no threads. */
struct writer {
    struct sample *sample;
    int fd;
    _Atomic uint32_t written, limit;
    atomic_bool exits;
    pthread_t thread;
    bool running, failed;
};

/* It outlasts a failed test, whose teardown stops it. */
static struct writer racer;

static void append(struct writer *writer, struct pt_encoded record)
{
    size_t half = record.size / 2; /* in two parts, so that readers meet a record cut short */
    writer->failed |= write(writer->fd, record.bytes, half) < 0 ||
                      write(writer->fd, record.bytes + half, record.size - half) < 0;
    writer->sample->live->trace_size += record.size;
}

static void seal(struct writer *writer, struct pt_live_slot *slot)
{
    struct sample *sample = writer->sample;
    uint64_t entries = sample->live->entries_state, events = slot->state;
    append(writer,
           pt_encode_entries(sample->encoder, (uint8_t *)sample->live + PT_LIVE_ENTRIES_OFFSET,
                             (uint32_t)entries));
    sample->live->entries_state = pt_live_state((uint32_t)(entries >> 32) + 1, 0);
    struct pt_chunk_head head = {.thread = slot->thread,
                                 .sequence = (uint32_t)(events >> 32) - slot->first_sequence,
                                 .event_count = (uint32_t)events,
                                 .start_ns = slot->start_ns,
                                 .unit_ns = SAMPLE_UNIT_NS};
    append(writer, pt_encode_chunk(sample->encoder, &head, slot->words, SAMPLE_SLOT_WORDS, NULL));
    slot->state = pt_live_state((uint32_t)(events >> 32) + 1, 0);
}

static void write_event(struct writer *writer, struct pt_live_slot *slot)
{
    uint32_t number = writer->written, at = number % RACE_CHUNK_EVENTS;
    if (number % (RACE_CHUNK_EVENTS * RACE_CHUNKS_PER_THREAD) == 0) {
        slot->thread++;
        slot->first_sequence = (uint32_t)(slot->state >> 32);
    }
    if (!at)
        slot->start_ns = (uint64_t)number * SAMPLE_UNIT_NS;
    sample_add_pending_symbol(writer->sample, number + 1);
    slot->words[at] = event_word(at, pt_tag(PT_OP_CALL, number + 1));
    slot->state++;
    writer->written++;
    if (at + 1 == RACE_CHUNK_EVENTS)
        seal(writer, slot);
}

static void *run_writer(void *context)
{
    struct writer *writer = context;
    struct pt_live_slot *slot = sample_slot(writer->sample, 1);
    while (!writer->exits)
        if (writer->written < writer->limit)
            write_event(writer, slot);
        else
            sched_yield();
    if ((uint32_t)slot->state)
        seal(writer, slot);
    uint8_t end[PT_END_RECORD_SIZE];
    pt_end_encode(&(struct pt_end){.offset = writer->sample->live->trace_size}, end);
    append(writer, (struct pt_encoded){end, sizeof end});
    unlink(writer->sample->live_path);
    return NULL;
}

static bool count_symbols(void *context, const struct pt_entry *entry)
{
    uint64_t *defined = context;
    *defined += entry->type == PT_ENTRY_SYMBOL && entry->numbers[PT_SYMBOL_ID] == *defined + 1;
    return true;
}

/* Tells whether the writer had ended. */
static bool read_racing(struct writer *writer, struct pt_decoder *decoder)
{
    struct pt_image *image;
    uint64_t seen = 0, defined = 0, promised = writer->written;
    writer->limit = (uint32_t)promised + 7 * RACE_CHUNK_EVENTS + 13;
    assert_int_equal(pt_image_open(writer->sample->path, &image), PT_READ_OK);
    const struct pt_image_facts *facts = pt_image_facts(image);
    assert_int_equal(facts->damage_count, 0);
    for (size_t t = 0; t < facts->thread_count; t++)
        for (size_t c = 0; c < facts->threads[t].chunk_count; c++) {
            struct pt_chunk chunk;
            assert_int_equal(pt_decoder_load(decoder, image, &facts->threads[t].chunks[c], &chunk),
                             PT_READ_OK);
            assert_int_equal(chunk.head.start_ns, seen * SAMPLE_UNIT_NS);
            for (size_t i = 0; i < chunk.head.event_count; i++)
                assert_int_equal(pt_tag_symbol(chunk.tags[i]), ++seen);
        }
    assert_int_equal(pt_image_visit_entries(image, count_symbols, &defined), PT_READ_OK);
    assert_in_range(seen, promised, defined);
    bool complete = facts->complete;
    pt_image_close(image);
    return complete;
}

static void stop_racer(void)
{
    racer.exits = true;
    if (racer.running) {
        pthread_join(racer.thread, NULL);
        close(racer.fd);
    }
    racer.running = false;
}

static int race_teardown(void **state)
{
    stop_racer();
    return sample_teardown(state);
}

static void reader_races_a_writer_that_then_exits(void **state)
{
    struct sample *sample = *state;
    struct pt_decoder *decoder = pt_decoder_new();
    for (size_t round = 0; round < RACE_ROUNDS; round++) {
        sample_begin(sample, PT_PROCESS_HAS_LIVE_FILE, NULL);
        sample_add_live_file(sample);
        sample_save(sample);
        racer = (struct writer){sample, open(sample->path, O_WRONLY | O_APPEND)};
        racer.running = !pthread_create(&racer.thread, NULL, run_writer, &racer);
        assert_true(racer.running);
        for (size_t reads = 0; !read_racing(&racer, decoder);)
            racer.exits = racer.written && ++reads >= RACE_READS;
        stop_racer();
        assert_false(racer.failed);
    }
    pt_decoder_free(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(killed_at_every_byte_of_a_seal),
        SAMPLE_TEST(facts_of_a_killed_process),
        SAMPLE_TEST(live_file_in_its_own_directory_or_beside_the_trace),
        SAMPLE_TEST(malformed_slots),
        SAMPLE_TEST(malformed_live_file),
        cmocka_unit_test_setup_teardown(reader_races_a_writer_that_then_exits, sample_setup,
                                        race_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
