#include "agent/record/slow_calls.h"

#include "agent/record/record.h"
#include "agent/record/recorder.h"
#include "agent/storage/run_state.h"
#include "format/config/time_limits.h"

static const struct pt_config *_Atomic recording;

void pt_slow_calls_start(const struct pt_config *config)
{
    recording = config;
}

uint64_t pt_slow_calls_limit(const struct pt_symbol *symbol)
{
    const struct pt_config *config = recording;
    const char *list = config ? config->settings.keep_slow : NULL;
    if (!list)
        return 0;
    const struct pt_pattern_subject subject = {symbol->name,  symbol->module,
                                               symbol->file,  pt_text_of(config->directory),
                                               symbol->group, pt_text_of(config->pattern_base)};
    uint64_t least_ns = 0;
    struct pt_time_limit limit;
    for (uint64_t bit = 1; pt_time_limits_take(&list, &limit); bit <<= 1) {
        if (!pt_pattern_match(limit.pattern, &subject))
            continue;
        pt_run_state_add_matched_limits(bit);
        least_ns = least_ns && least_ns < limit.ns ? least_ns : limit.ns;
    }
    return least_ns;
}

void pt_slow_calls_check(uint32_t symbol, uint64_t start_ns, uint64_t limit_ns)
{
    uint64_t now_ns = pt_clock_ns();
    const struct pt_thread_buffer *buffer = pt_recorder_own_buffer();
    struct pt_critical_section section;
    if (now_ns <= start_ns + limit_ns || !buffer || buffer->paused ||
        !pt_critical_section_enter(&section))
        return;
    pt_output_keep_moment(buffer->output,
                          (struct pt_moment_record){symbol, buffer->slot->tid, start_ns, now_ns});
    pt_critical_section_leave(&section);
    pt_record_own_time(now_ns);
}
