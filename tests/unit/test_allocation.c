/* Fails the Nth allocation, for every N: the result is right or a plain failure, and nothing leaks.
 */
#include "format/trace/part.h"
#include "tests/unit/faults.h"
#include "tests/unit/sample.h"

#include <stdlib.h>

/* `attempt` checks its own result, and tells whether it succeeded. Gives how many did not. */
static long fail_each_allocation(bool (*attempt)(struct sample *), struct sample *sample)
{
    for (long n = 0, failures = 0;; n++) {
        long before = faults.outstanding;
        faults.until_failure = n;
        bool succeeded = attempt(sample), reached = faults.until_failure < 0;
        faults.until_failure = -1;
        assert_int_equal(faults.outstanding, before);
        failures += !succeeded;
        if (!reached) {
            assert_true(succeeded);
            return failures;
        }
    }
}

static struct reading wanted;

static bool read_sample(struct sample *sample)
{
    struct reading reading = read_everything(sample->path);
    assert_int_equal(reading.faults, wanted.faults * (reading.first_fault != NULL));
    if (reading.status == PT_READ_NO_MEMORY)
        return false;
    assert_int_equal(reading.status, PT_READ_OK);
    assert_int_equal(reading.digest, wanted.digest);
    return true;
}

static void reader(void **state)
{
    struct sample *sample = *state;
    sample_begin(sample, PT_PROCESS_HAS_LIVE_FILE, NULL);
    for (uint32_t i = 0; i < 20; i++) {
        sample_add_symbol(sample, i + 1);
        sample_add_chunk(sample, 1, i);
    }
    sample_add_live_file(sample);
    sample_add_pending_symbol(sample, 21);
    sample_fill_slot(sample, 0, 1, 20);
    sample_fill_slot(sample, 1, 2, 0);
    wanted = sample_read(sample);
    assert_true(!wanted.faults && wanted.events == 22UL * SAMPLE_CHUNK_EVENTS);
    assert_true(fail_each_allocation(read_sample, sample) > 20);

    sample->bytes[PT_FILE_HEADER_SIZE] ^= 1;
    wanted = sample_read(sample);
    assert_true(wanted.guessed);
    assert_true(fail_each_allocation(read_sample, sample) > 20);
}

static void parts(void **state)
{
    struct sample *sample = *state;
    char *paths[3];
    for (uint32_t i = 0; i < PT_COUNT_OF(paths); i++) {
        sample_begin(sample, 0, NULL);
        sample_splice(sample, PT_FILE_HEADER_SIZE, sample->size - PT_FILE_HEADER_SIZE, "", 0);
        sample_add_chunk(sample, 1, 7 + i);
        sample_save(sample);
        paths[i] = pt_part_path(sample->path, 5 + i);
        assert_int_equal(rename(sample->path, paths[i]), 0);
    }
    sample_begin(sample, PT_PROCESS_HAS_PARTS, NULL);
    wanted = sample_read(sample);
    assert_true(!wanted.faults && wanted.events == 3UL * SAMPLE_CHUNK_EVENTS);
    assert_true(fail_each_allocation(read_sample, sample) > 20);
    for (size_t i = 0; i < PT_COUNT_OF(paths); i++) {
        assert_int_equal(remove(paths[i]), 0);
        free(paths[i]);
    }
}

#define CALLS 3000

/* Tries again after a failure, which must have left the encoder and the stack as they were. */
static bool encode_calls(struct sample *sample, struct pt_encoder *encoder, struct pt_stack *stack,
                         uint32_t sequence)
{
    static uint64_t words[CALLS];
    for (uint32_t i = 0; i < CALLS; i++)
        words[i] = event_word(300 * i, pt_tag(PT_OP_CALL, 1 + i));
    struct pt_chunk_head head = {.thread = 1,
                                 .sequence = sequence,
                                 .event_count = CALLS,
                                 .start_ns = (uint64_t)sequence << 32,
                                 .unit_ns = 1};
    struct pt_encoded record = pt_encode_chunk(encoder, &head, words, CALLS, stack);
    bool at_once = record.size;
    sample_append(sample, at_once ? record : pt_encode_chunk(encoder, &head, words, CALLS, stack));
    assert_true(head.depth == sequence * CALLS || head.depth == PT_DEPTH_UNKNOWN);
    return at_once && !stack->unknown;
}

static bool encode_sample(struct sample *sample)
{
    struct pt_encoder *encoder = pt_encoder_new();
    if (!encoder)
        return false;
    const uint8_t entry[] = {PT_ENTRY_SYMBOL, 1, 1, 0};
    struct pt_encoded names = pt_encode_entries(encoder, entry, sizeof entry);
    bool smooth = names.size;
    sample_begin(sample, 0, NULL);
    sample_append(sample, smooth ? names : pt_encode_entries(encoder, entry, sizeof entry));
    struct pt_stack stack = {0};
    for (uint32_t i = 0; i < 3; i++)
        smooth &= encode_calls(sample, encoder, &stack, i);
    pt_stack_release(&stack);
    pt_encoder_free(encoder);

    long left = faults.until_failure;
    faults.until_failure = -1;
    struct reading reading = sample_read(sample);
    faults.until_failure = left;
    assert_true(!reading.status && !reading.faults && reading.events == 3UL * CALLS);
    if (!wanted.events)
        wanted = reading;
    assert_int_equal(reading.digest, wanted.digest);
    return smooth;
}

static void encoder(void **state)
{
    wanted = (struct reading){0};
    assert_true(encode_sample(*state));
    assert_true(fail_each_allocation(encode_sample, *state) > 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SAMPLE_TEST(reader), SAMPLE_TEST(parts),
                                       SAMPLE_TEST(encoder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
