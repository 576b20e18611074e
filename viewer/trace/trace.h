/* An open trace: the processes of the chosen runs, with one function table and one clock.
 * It holds names and the chunks' places, never events. For the main thread only. */
#pragma once

#include "format/reader/image.h"
#include "viewer/output/message.h"
#include "viewer/trace/functions.h"

#define PT_TRACE_DAMAGE_LISTED 100

struct pt_drift;
struct pt_process;

/* What is known of the time after a thread's last event. */
struct pt_last_gap {
    uint64_t measured_ns; /* how long after that event it was measured; all of it at a clean exit */
    uint64_t off_cpu_ns;  /* within that time */
};

/* Every string here and below holds arbitrary bytes: see output/text.h. */
struct pt_thread {
    const struct pt_process *process;
    const struct pt_image_thread *recorded; /* its tid, event count and chunks */
    const char *name;
    uint32_t track; /* for timelines: the tid, unless an earlier thread has that */
    struct pt_last_gap last_gap;
};

/* One process image: `exec` starts another with the same pid. */
struct pt_process {
    struct pt_image *image;
    const struct pt_image_facts *facts;
    const struct pt_identity *identity;
    const char *name;
    const char *command; /* the command line, quoted as for a shell */
    uint32_t track;      /* for timelines: the pid, unless an earlier process has that */
    uint64_t shift_ns;   /* this and `drift` are for pt_clocks_convert */
    const struct pt_drift *drift;
    uint64_t start_ns, end_ns;
    bool is_running;              /* see running.h */
    uint64_t recording_at_ns;     /* a time by its own clock at which it still recorded, or 0 */
    bool began_paused;            /* its first events came only after a pause */
    bool was_replaced;            /* by a later image, through `exec` */
    bool shares_inherited_frames; /* their time is another process's to count: see lineage.h */
    const char *hook;             /* that saw its calls at first; NULL if the trace does not say */
    const char *hook_reason;      /* why the interpreter's own hook was used, or NULL */
    double probe_ns, event_cost_ns; /* its settings of how fast it ran at its start, or 0 */
    bool records_c_calls;
    bool records_waits;           /* the source `waits` was on */
    uint64_t hook_changed_own_ns; /* by its own clock: when it handed over to that hook, or 0 */
    uint64_t events;
    struct pt_symbol_map symbols;
    struct pt_thread *threads;
    size_t thread_count;
};

struct pt_trace_setting {
    const char *name, *value;
};

struct pt_trace_note {
    const char *message;
    bool is_loss;
    uint32_t pid;   /* of the first process that wrote it */
    size_t repeats; /* how often it was written besides */
};

struct pt_trace_damage {
    char *file, *what;
};

/* Times in the viewer are ns from the trace's start, and below 2^63. */
struct pt_trace {
    const char *run; /* its id; of several, a comma list */
    uint64_t start_unix_ns, duration_ns;
    uint64_t events, bytes, lost_events;
    bool truncated; /* events are missing, whether or not they were counted */
    bool trimmed;   /* among them the oldest, which a flight recorder discarded */
    bool overtaken; /* it discarded more after the trace was opened */
    struct pt_functions functions;
    struct pt_process *processes; /* at least one; by rank, then by start */
    size_t process_count, thread_count;
    struct pt_drift *drifts; /* one for each clock */
    size_t clock_count;
    struct pt_trace_setting *settings; /* of each name, the first value found */
    size_t setting_count;
    double event_cost_ns; /* the first that a process states; 0 if none does */
    struct pt_trace_note *notes;
    size_t note_count;
    struct pt_trace_damage damage[PT_TRACE_DAMAGE_LISTED];
    size_t damage_count;
    bool damage_overflowed;
};

/* Records that something in `file` was skipped, and says so once. */
void pt_trace_damaged(struct pt_trace *trace, const char *file, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The first value of a setting, or NULL. */
const char *pt_trace_setting(const struct pt_trace *trace, const char *name);

/* Whether every process recorded its waits. If not, figures for CPU time and waiting are unknown.
 */
bool pt_trace_records_waits(const struct pt_trace *trace);

/* The process's thread that has this number in its files, or NULL. */
struct pt_thread *pt_process_numbered_thread(struct pt_process *process, uint64_t number);

/* The process's thread with this tid, or NULL. If the tid was used again, it is the last one. */
const struct pt_thread *pt_process_find_thread(const struct pt_process *process, uint32_t tid);
