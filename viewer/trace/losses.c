#include "viewer/trace/losses.h"

#include "viewer/base/memory.h"
#include "viewer/output/units.h"

#include <inttypes.h>

#define NOTES_SAID 20
#define DAMAGE_SAID 20

/* The processes that share a fate. */
struct affected {
    size_t count;
    const struct pt_process *first;
};

static void count_in(struct affected *affected, const struct pt_process *process)
{
    if (!affected->count++)
        affected->first = process;
}

static void say_of(struct affected affected, const char *what)
{
    if (affected.count == 1)
        pt_say("process %" PRIu32 ": %s", affected.first->identity->pid, what);
    else if (affected.count)
        pt_say("process %" PRIu32 " and %zu more: %s", affected.first->identity->pid,
               affected.count - 1, what);
}

static void report_notes(struct pt_trace *trace)
{
    for (size_t i = 0; i < trace->note_count; i++) {
        const struct pt_trace_note *note = &trace->notes[i];
        trace->truncated |= note->is_loss;
        if (i < NOTES_SAID)
            pt_say("process %" PRIu32 "%s: %s", note->pid, note->repeats ? " and others" : "",
                   note->message);
    }
    if (trace->note_count > NOTES_SAID)
        pt_say("%zu more notes: 'pytrace info --format json' lists them",
               trace->note_count - NOTES_SAID);
}

void pt_losses_report(struct pt_trace *trace)
{
    struct affected stopped = {0}, tailless = {0};
    for (size_t i = 0; i < trace->process_count; i++) {
        const struct pt_process *process = &trace->processes[i];
        if (__builtin_add_overflow(trace->lost_events, process->facts->lost_events,
                                   &trace->lost_events))
            trace->lost_events = UINT64_MAX;
        if (process->facts->stopped)
            count_in(&stopped, process);
        if (process->facts->tail_missing)
            count_in(&tailless, process);
    }
    report_notes(trace);
    say_of(stopped, "recording stopped early, so later events are missing");
    say_of(tailless, "no clean end and no live buffers, so the last events are missing");
    if (trace->lost_events)
        pt_say("%s lost while recording",
               pt_show_counted(trace->lost_events, "event was", "events were").text);
    trace->truncated |= stopped.count || tailless.count || trace->lost_events;
}

void pt_trace_damaged(struct pt_trace *trace, const char *file, const char *format, ...)
{
    if (trace->damage_overflowed)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *what = pt_vformat(format, arguments);
    va_end(arguments);
    /* A command may replay the trace twice. */
    bool is_new = true;
    for (size_t i = 0; i < trace->damage_count && is_new; i++)
        is_new =
            strcmp(trace->damage[i].what, what) != 0 || strcmp(trace->damage[i].file, file) != 0;
    trace->truncated = true;
    trace->damage_overflowed = is_new && trace->damage_count == PT_TRACE_DAMAGE_LISTED;
    if (!is_new || trace->damage_overflowed) {
        free(what);
        return;
    }
    if (trace->damage_count < DAMAGE_SAID)
        pt_say("%s: %s", file, what);
    else if (trace->damage_count == DAMAGE_SAID)
        pt_say("there is more damage: 'pytrace check' lists it");
    trace->damage[trace->damage_count++] = (struct pt_trace_damage){pt_strdup(file), what};
}
