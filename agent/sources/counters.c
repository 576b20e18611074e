/* Counters of the process's resident memory and of each thread's CPU time. */
#include "agent/os/critical_section.h"
#include "agent/record/slices.h"
#include "agent/sources/source.h"
#include "agent/storage/guarded_file.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A little under the time between two ticks, so that a busy thread samples memory at each. */
#define MEMORY_INTERVAL_NS 9000000
#define FILE_IN_USE (UINT64_MAX / 2)

/* When resident memory was last sampled. The thread that sets it to FILE_IN_USE may use the file.
 */
static _Atomic uint64_t memory_sampled_ns;

/* It stays open: opening and closing it each time would race with a program that closes descriptors
 * and expects to get their numbers back. */
static struct pt_guarded_file statm_file;

static void record_counter(struct pt_symbol_cache *cache, const char *name, const char *unit,
                           bool per_thread, uint64_t value)
{
    const struct pt_symbol label = pt_counter_label(pt_text_of(name), pt_text_of(unit), per_thread);
    const uint64_t payload[] = {pt_record_cached_symbol(cache, &label), value};
    if (payload[0])
        pt_record_event(PT_EVENT_COUNTER, PT_VALUE_INTEGER, payload, PT_COUNT_OF(payload));
}

/* 0 if it cannot be read. */
static uint64_t read_resident_bytes(void)
{
    char text[128];
    if (!statm_file.path && !pt_guarded_file_open_to_read(&statm_file, strdup("/proc/self/statm")))
        return 0;
    int fd = pt_guarded_file_descriptor(&statm_file);
    ssize_t size = fd < 0 ? 0 : pread(fd, text, sizeof text - 1, 0);
    if (size <= 0)
        pt_guarded_file_close(&statm_file);
    text[size > 0 ? size : 0] = '\0';
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

/* 0 if another thread has sampled it lately. */
static uint64_t sample_memory(uint64_t now_ns)
{
    struct pt_critical_section section;
    uint64_t last_ns = atomic_load(&memory_sampled_ns), bytes = 0;
    if (now_ns < last_ns + MEMORY_INTERVAL_NS || !pt_critical_section_enter(&section))
        return 0;
    if (atomic_compare_exchange_strong(&memory_sampled_ns, &last_ns, FILE_IN_USE)) {
        bytes = read_resident_bytes();
        atomic_store(&memory_sampled_ns, now_ns);
    }
    pt_critical_section_leave(&section);
    return bytes;
}

static void on_tick(uint64_t now_ns)
{
    static struct pt_symbol_cache cpu_label, memory_label;
    uint64_t cpu_ns;
    bool has_cpu_time = pt_clock_read_cpu(CLOCK_THREAD_CPUTIME_ID, &cpu_ns);
    uint64_t bytes = sample_memory(now_ns);
    pt_record_own_time(now_ns);
    if (has_cpu_time)
        record_counter(&cpu_label, PT_COUNTER_CPU_TIME, "ns", true, cpu_ns);
    if (bytes)
        record_counter(&memory_label, "resident memory", "bytes", false, bytes);
}

/* In a forked child the file would still describe the parent. */
static void close_file(void)
{
    pt_guarded_file_close(&statm_file);
    atomic_store(&memory_sampled_ns, 0);
}

/* The time stays FILE_IN_USE until the next start, so that no late tick opens the file again. */
static void stop(void)
{
    if (atomic_exchange(&memory_sampled_ns, FILE_IN_USE) != FILE_IN_USE)
        pt_guarded_file_close(&statm_file);
}

static void start(const struct pt_source_start *setup)
{
    if (setup->is_main_interpreter && !statm_file.path)
        atomic_store(&memory_sampled_ns, 0);
}

const struct pt_source pt_source_counters = {
    .start = start,
    .stop = stop,
    .on_tick = on_tick,
    .on_fork = close_file,
};
