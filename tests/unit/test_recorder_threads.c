/* Threads record, seal, begin and end while another finishes the recorder. */
#include "agent/record/record.h"
#include "agent/record/recorder.h"
#include "tests/unit/recording.h"
#include "tests/unit/sample.h"

#include <sched.h>
#include <stdlib.h>

#define LASTING 4 /* the other writers' threads are short, and pass their buffers on */
#define STEP 1000
#define LINES_MAX 8000000
#define ROUNDS 5
#define LINES_TO_FILL 1500000 /* for each writer: more than the flight recorder can keep */

static atomic_bool is_over;
static uint32_t lines_before_finish;
static uint64_t keep_last;
static void (*finish)(void) = pt_recorder_finish;
static uint32_t writers[RECORDING_WRITERS];

static void *write_until_over(void *writer)
{
    uint32_t number = *(uint32_t *)writer;
    while (!is_over && recording->written[number] < LINES_MAX) {
        write_lines(number, STEP);
        pt_record_thread_name(
            pthread_self(), pt_text_of(recording->written[number] % (50 * STEP) ? "one" : "other"));
    }
    return NULL;
}

static void *write_briefly(void *writer)
{
    write_lines(*(uint32_t *)writer, STEP);
    return NULL;
}

static pthread_t start_thread(void *(*run)(void *), uint32_t writer)
{
    pthread_t thread;
    writers[writer] = writer;
    if (pthread_create(&thread, NULL, run, &writers[writer]))
        abort();
    return thread;
}

static void finish_among_writers(void)
{
    pthread_t threads[RECORDING_WRITERS];
    if (!start_recorder(keep_last))
        abort();
    for (uint32_t i = 0; i < LASTING; i++)
        threads[i] = start_thread(write_until_over, i);
    for (uint32_t i = 0; i < LASTING; i++)
        while (recording->written[i] < lines_before_finish)
            sched_yield();
    for (uint32_t i = LASTING; i < RECORDING_WRITERS; i++) {
        threads[i] = start_thread(write_briefly, i);
        if (i == RECORDING_WRITERS - 2)
            finish_recorder(finish);
        if (i > LASTING)
            pthread_join(threads[i - 1], NULL);
    }
    pthread_join(threads[RECORDING_WRITERS - 1], NULL);
    is_over = true;
    for (uint32_t i = 0; i < LASTING; i++)
        pthread_join(threads[i], NULL);
}

static const struct recording *record_and_check(uint32_t lines)
{
    lines_before_finish = lines;
    const struct recording *result = record_in_child(finish_among_writers);
    assert_true(result->complete && !result->stopped && !result->said_something);
    for (size_t i = 0; i < RECORDING_WRITERS; i++) {
        const struct found_lines *found = &result->found[i];
        if (found->last || !result->trimmed)
            assert_in_range(found->last, result->promised[i], result->written[i]);
        assert_true(found->first <= 1 || result->trimmed);
    }
    return result;
}

static void all_before_the_finish_is_kept(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < ROUNDS; round++)
        assert_false(record_and_check(1 + round * 30000)->trimmed);
}

static void buffers_in_memory(void **state)
{
    setenv("PYTRACE_BUFFERS", "memory", 1);
    all_before_the_finish_is_kept(state);
    unsetenv("PYTRACE_BUFFERS");
}

static void a_stop_takes_the_buffers_from_the_writers(void **state)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* pt_thread_buffer_retire races with the hot path on purpose, to keep that free of
               atomics */
#endif
    finish = pt_recorder_stop;
    all_before_the_finish_is_kept(state);
    finish = pt_recorder_finish;
}

static void the_flight_recorder_keeps_the_newest(void **state)
{
    (void)state;
    keep_last = 4 << 20;
    const struct recording *result = record_and_check(LINES_TO_FILL);
    keep_last = 0;
    /* The short writers' lines may have gone too. These were still writing at the finish. */
    uint32_t newest = 0;
    for (size_t i = 0; i < LASTING; i++)
        newest = result->found[i].last > newest ? result->found[i].last : newest;
    assert_true(result->trimmed);
    assert_true(newest >= LINES_TO_FILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_before_the_finish_is_kept),
        cmocka_unit_test(buffers_in_memory),
        cmocka_unit_test(a_stop_takes_the_buffers_from_the_writers),
        cmocka_unit_test(the_flight_recorder_keeps_the_newest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
