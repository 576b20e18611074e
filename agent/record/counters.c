#include "agent/record/counters.h"

#include "agent/record/record.h"
#include "agent/session/config.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A little under the time between two anchors, so that a busy thread samples at each. */
#define INTERVAL_NS 9000000
#define IN_USE (UINT64_MAX / 2)

static void record_counter(struct pt_symbol_cache *cache, const char *name, const char *unit,
                           bool per_thread, uint64_t value)
{
    const struct pt_symbol label = {
        PT_KIND_LABEL,
        .line = per_thread,
        .name = pt_text_of(name),
        .module = pt_text_of(unit),
        .file = pt_text_of(""),
    };
    const uint64_t payload[] = {pt_record_cached_symbol(cache, &label), value};
    if (payload[0])
        pt_record_event(PT_EVENT_COUNTER, PT_VALUE_INTEGER, payload, PT_COUNT_OF(payload));
}

/* The file stays open: opening and closing it each time would race with a program that closes
 * descriptors and expects their numbers back. Returns 0 if it cannot be read. */
static uint64_t read_resident_bytes(struct pt_guarded_file *file)
{
    char text[128];
    if (!file->path && !pt_guarded_file_open_to_read(file, strdup("/proc/self/statm")))
        return 0;
    int fd = pt_guarded_file_descriptor(file);
    ssize_t size = fd < 0 ? 0 : pread(fd, text, sizeof text - 1, 0);
    if (size <= 0)
        pt_guarded_file_close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

/* 0 if another thread has sampled it lately. */
static uint64_t sample_memory(struct pt_recorder *recorder, uint64_t now_ns)
{
    struct pt_critical_section section;
    uint64_t last_ns = atomic_load(&recorder->memory_sampled_ns);
    if (now_ns < last_ns + INTERVAL_NS || !pt_critical_section_enter(&section))
        return 0;
    uint64_t bytes = 0;
    if (atomic_compare_exchange_strong(&recorder->memory_sampled_ns, &last_ns, IN_USE)) {
        bytes = read_resident_bytes(&recorder->memory_file);
        atomic_store(&recorder->memory_sampled_ns, now_ns);
    }
    pt_critical_section_leave(&section);
    return bytes;
}

bool pt_counters_are_due(const struct pt_thread_buffer *lane, uint64_t now_ns)
{
    return now_ns >= lane->sampled_ns + INTERVAL_NS &&
           pt_config.settings.sources & PT_SOURCE_BIT(counters);
}

void pt_counters_sample(struct pt_recorder *recorder, struct pt_thread_buffer *lane,
                        uint64_t now_ns)
{
    static struct pt_symbol_cache cpu_label, memory_label;
    struct timespec used;
    lane->sampled_ns = now_ns;
    bool has_cpu_time = !clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    uint64_t bytes = sample_memory(recorder, now_ns);
    pt_record_own_time(now_ns);
    if (has_cpu_time)
        record_counter(&cpu_label, PT_COUNTER_CPU_TIME, "ns", true,
                       (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec);
    if (bytes)
        record_counter(&memory_label, "resident memory", "bytes", false, bytes);
}

void pt_counters_release(struct pt_recorder *recorder)
{
    uint64_t last_ns = atomic_load(&recorder->memory_sampled_ns);
    if (last_ns != IN_USE &&
        atomic_compare_exchange_strong(&recorder->memory_sampled_ns, &last_ns, IN_USE)) {
        pt_guarded_file_close(&recorder->memory_file);
        atomic_store(&recorder->memory_sampled_ns, 0);
    }
}
