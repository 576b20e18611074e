/* Fails the recorder's Nth allocation, mapping or write, for every N, once and for good. It never
 * crashes, what it leaves is undamaged, and whatever is missing is both said and in the trace. */
#include "agent/record/record.h"
#include "agent/record/recorder.h"
#include "tests/unit/faults.h"
#include "tests/unit/recording.h"
#include "tests/unit/sample.h"

#include <errno.h>
#include <stdlib.h>

#define LINES 35000 /* more than a buffer holds */

static struct faults planned;
static uint64_t keep_last; /* below what the setting allows, so that little recording fills it */

static void *write_second(void *unused)
{
    write_lines(1, LINES);
    return unused;
}

/* It does not compress. */
static void write_noise(size_t size)
{
    uint64_t payload[PT_PAYLOAD_MAX], seed = 1;
    for (size_t done = 0; done < size; done += sizeof payload) {
        for (size_t i = 0; i < PT_PAYLOAD_MAX; i++)
            payload[i] =
                event_word(random_below(&seed, UINT32_MAX), random_below(&seed, UINT32_MAX));
        pt_record_event(PT_EVENT_TASK_NAME, 0, payload, PT_PAYLOAD_MAX);
    }
}

static void record_with_fault(void)
{
    static char source[100000]; /* too large for the pending entries */
    pthread_t thread;
    faults = planned;
    if (start_recorder(keep_last)) {
        errno = EDOM;
        write_lines(0, LINES);
        pt_record_entry(&(struct pt_entry){PT_ENTRY_SOURCE, {1, 1}, {{source, sizeof source}}});
        if (errno != EDOM || pthread_create(&thread, NULL, write_second, NULL) ||
            pthread_join(thread, NULL))
            abort();
        write_noise(keep_last * 2 / 3);
        write_lines(0, 10);
        finish_recorder(pt_recorder_finish);
    }
    recording->met_fault = faults.has_failed;
}

/* Gives whether the trace is whole. */
static bool check(const struct recording *result)
{
    uint64_t missing = 0;
    for (size_t i = 0; i < RECORDING_WRITERS; i++) {
        assert_true(result->found[i].first <= 1 || result->trimmed);
        if (result->found[i].last || !result->trimmed)
            missing += result->written[i] - result->found[i].last;
    }
    if (result->has_trace && !missing)
        return true;
    assert_true(result->said_something);
    if (result->has_trace && !result->tail_missing)
        assert_true(result->stopped && result->lost_events >= missing);
    return false;
}

static void fail_each(enum fault_kind kind, bool lasting)
{
    long failures = 0;
    for (planned = (struct faults){kind, .lasting = lasting};; planned.until_failure++) {
        const struct recording *result = record_in_child(record_with_fault);
        bool is_whole = check(result);
        if (!result->met_fault) {
            assert_true(is_whole && result->complete && !result->said_something);
            assert_true(result->trimmed == (keep_last > 0));
            break;
        }
        failures += !is_whole;
    }
    assert_true(failures > 0);
}

static void fail_each_kind(void **state)
{
    (void)state;
    for (enum fault_kind kind = FAULT_ALLOCATION; kind <= FAULT_WRITE; kind++) {
        fail_each(kind, false);
        fail_each(kind, true);
    }
}

static void with_buffers_in_memory(void **state)
{
    setenv("PYTRACE_BUFFERS", "memory", 1);
    fail_each_kind(state);
    unsetenv("PYTRACE_BUFFERS");
}

static void with_parts(void **state)
{
    keep_last = 1200000;
    fail_each_kind(state);
    keep_last = 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fail_each_kind),
        cmocka_unit_test(with_buffers_in_memory),
        cmocka_unit_test(with_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
