#include "viewer/analysis/findings.h"

#include "viewer/base/memory.h"
#include "viewer/output/units.h"
#include "viewer/trace/names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define MS UINT64_C(1000000)
#define LEAST_GIL_NS (100 * MS)

/* No function without a loop executes bytecode for this long between two events. */
#define NATIVE_GAP_NS 100000

/* What a rule is given. */
struct inquiry {
    const struct pt_evidence *evidence;
    const struct pt_trace *trace;
    const char *trace_arguments;
    char *selection_arguments;
    uint64_t busy_ns; /* the time of all threads, less idle time and waits for a core */
};

struct rule {
    const char *what;
    /* Fills in the best candidate, however small. It leaves `time_ns` at 0 if there is none. */
    void (*detect)(const struct inquiry *inquiry, struct pt_finding *finding);
    /* A finding is shown if it reaches all three: a time, a share of the busy time, and a share of
     * the run's length. */
    uint64_t least_ns;
    unsigned least_busy_percent, least_run_percent;
};

static double percent_of_busy(const struct inquiry *inquiry, uint64_t ns)
{
    return MIN(100.0 * (double)ns / (double)MAX(inquiry->busy_ns, 1), 100.0);
}

/* A command that reads the same part of the same trace. */
static char *command_for(const struct inquiry *inquiry, const char *name, const char *options)
{
    return pt_format("pytrace %s%s%s%s%s", name, inquiry->trace_arguments,
                     inquiry->selection_arguments, *options ? " " : "", options);
}

/* "resize (app.py:14)" */
static char *name_with_place(const struct pt_function *function)
{
    char *place = pt_function_place(function);
    char *text = *place ? pt_format("%s (%s)", function->name, place) : pt_strdup(function->name);
    free(place);
    return text;
}

static char *command_for_callers(const struct inquiry *inquiry, const struct pt_function *function)
{
    char *pattern =
        pt_format("%s%s%s", function->module, *function->module ? "." : "", function->plain_name);
    for (char *special = pattern; (special = strpbrk(special, ",[]\\")); special++)
        *special = '?';
    char *quoted = pt_shell_quote(pattern), *options = pt_format("--callers %s", quoted);
    char *command = command_for(inquiry, "tree", options);
    free(pattern);
    free(quoted);
    free(options);
    return command;
}

static const char *describe_activity(const struct pt_loop_blocker *blocker)
{
    static const char *const waits[PT_WAIT_CAUSE_COUNT] = {
        [PT_WAIT_OTHER] = ", which waited",
        [PT_WAIT_SLEEP] = ", which slept",
        [PT_WAIT_LOCK] = ", which waited for a lock",
        [PT_WAIT_SOCKET] = ", which waited for a socket",
        [PT_WAIT_FILE] = ", which waited for a file",
        [PT_WAIT_POLL] = ", which waited in poll",
        [PT_WAIT_CHILD] = ", which waited for a child process",
    };
    uint64_t wait_ns = 0;
    size_t longest = 0;
    for (size_t cause = 0; cause < PT_WAIT_CAUSE_COUNT; cause++) {
        if (!waits[cause])
            continue;
        wait_ns += blocker->wait_ns[cause];
        longest = blocker->wait_ns[cause] > blocker->wait_ns[longest] ? cause : longest;
    }
    if (2 * wait_ns > blocker->total_ns)
        return waits[longest];
    return 2 * (wait_ns + blocker->unmeasured_ns) > blocker->total_ns ? "" : ", which computed";
}

static void detect_blocked_loop(const struct inquiry *inquiry, struct pt_finding *finding)
{
    const struct pt_loop_blocker *blocker = pt_loop_blocks_worst(inquiry->evidence->loop_blocks);
    if (!blocker)
        return;
    const struct pt_loop_block *longest = &blocker->longest;
    char *name = name_with_place(blocker->function);
    char *repeats = blocker->count == 1 ? pt_strdup("")
                                        : pt_format(" That was in %s steps, of up to %s.",
                                                    pt_show_count(blocker->count).text,
                                                    pt_show_duration(blocker->max_ns).text);
    finding->time_ns = blocker->total_ns;
    finding->function = blocker->function;
    finding->message = pt_format(
        "The event loop was blocked for %s by %s%s.%s", pt_show_duration(blocker->total_ns).text,
        name, longest->thread->process->records_waits ? describe_activity(blocker) : "", repeats);
    finding->command = pt_format("pytrace tree%s --pid %" PRIu32 " --thread %" PRIu32
                                 " --from %" PRIu64 "ms --to %" PRIu64 "ms",
                                 inquiry->trace_arguments, longest->thread->process->identity->pid,
                                 longest->thread->recorded->tid, longest->start_ns / MS,
                                 (longest->end_ns + MS - 1) / MS);
    free(name);
    free(repeats);
}

static struct pt_function_evidence sum_of_kind(const struct inquiry *inquiry, enum pt_kind kind)
{
    struct pt_function_evidence sum = {0};
    for (size_t i = 0; i < inquiry->trace->functions.count; i++) {
        if (inquiry->trace->functions.items[i].kind != kind)
            continue;
        sum.self_ns += inquiry->evidence->functions[i].self_ns;
        sum.cpu_ns += inquiry->evidence->functions[i].cpu_ns;
    }
    return sum;
}

static void detect_gil(const struct inquiry *inquiry, struct pt_finding *finding)
{
    /* On a busy machine the GIL's holder waits for a core, which stretches every wait for it. */
    const struct pt_evidence *evidence = inquiry->evidence;
    uint64_t gil_ns = sum_of_kind(inquiry, PT_KIND_GIL).self_ns;
    double stretch = 1 + (double)evidence->core_wait_ns / (double)MAX(evidence->cpu_ns, 1);
    if ((double)gil_ns / stretch < LEAST_GIL_NS)
        return;
    finding->time_ns = gil_ns;
    finding->message = pt_format(
        "Threads fought for the GIL: %s waited %s for it, %.0f%% of the busy time.",
        pt_show_counted(MAX(evidence->gil_threads, 1), "thread", "threads").text,
        pt_show_duration(finding->time_ns).text, percent_of_busy(inquiry, finding->time_ns));
    finding->command = command_for(inquiry, "tree", "--callers 'GIL wait'");
}

/* Conditions, queues, futures and `join` are built on locks too, but a thread waits there for news
 * and not for its turn. */
static bool is_contention(const struct pt_wait_row *row)
{
    return row->cause == PT_WAIT_LOCK && row->function &&
           (pt_starts_with(row->target, "Lock") || pt_starts_with(row->target, "RLock"));
}

static void detect_lock(const struct inquiry *inquiry, struct pt_finding *finding)
{
    const struct pt_waits *waits = &inquiry->evidence->waits;
    const struct pt_wait_row *worst = NULL;
    for (size_t i = 0; i < waits->held_up_count; i++) {
        const struct pt_wait_row *row = &waits->rows[i];
        if (!is_contention(row))
            continue;
        worst = worst ? worst : row;
        finding->time_ns += strcmp(row->target, worst->target) ? 0 : row->total_ns;
    }
    if (!worst)
        return;
    char *name = name_with_place(worst->function);
    char *holder =
        worst->holder ? pt_format(", while %s held it", worst->holder->name) : pt_strdup("");
    finding->function = worst->function;
    finding->message = pt_format(
        "Threads fought for a lock: they waited %s, %.0f%% of the busy time, for the %s. %s waited "
        "longest%s.",
        pt_show_duration(finding->time_ns).text, percent_of_busy(inquiry, finding->time_ns),
        worst->target, name, holder);
    finding->command = command_for(inquiry, "waits", "--by thread");
    free(name);
    free(holder);
}

static void detect_gc(const struct inquiry *inquiry, struct pt_finding *finding)
{
    struct pt_function_evidence gc = sum_of_kind(inquiry, PT_KIND_GC);
    finding->time_ns = gc.cpu_ns ? gc.cpu_ns : gc.self_ns;
    finding->message = pt_format("Garbage collection took %s, %.0f%% of the busy time.",
                                 pt_show_duration(finding->time_ns).text,
                                 percent_of_busy(inquiry, finding->time_ns));
    finding->command = command_for(inquiry, "tree", "--callers 'gc generation *'");
}

static void detect_imports(const struct inquiry *inquiry, struct pt_finding *finding)
{
    struct pt_import_time imports = pt_import_time_get(inquiry->evidence->imports);
    if (!imports.slowest)
        return;
    finding->time_ns = imports.total_ns;
    finding->function = imports.slowest;
    finding->message = pt_format(
        "Imports took %s, %.0f%% of the busy time. The slowest was %s, at %s.",
        pt_show_duration(imports.total_ns).text, percent_of_busy(inquiry, imports.total_ns),
        imports.slowest->name, pt_show_duration(imports.slowest_ns).text);
    finding->command = command_for(inquiry, "tree", "--include 'import *'");
}

/* Whether a gap between two events is sure to hold no Python call. */
static bool has_every_call(const struct pt_trace *trace)
{
    static const char *const filters[] = {"include", "exclude", "filter"};
    for (size_t i = 0; i < PT_COUNT_OF(filters); i++)
        if (pt_trace_setting(trace, filters[i]))
            return false;
    for (size_t i = 0; i < trace->functions.count; i++)
        if (trace->functions.items[i].muted)
            return false;
    return !trace->truncated;
}

/* A Python loop that makes no calls leaves the same long gaps as native code does. So only a
 * function that is known to have no loop counts. */
static bool ran_native_code(const struct pt_function *function,
                            const struct pt_function_evidence *evidence)
{
    return (function->kind == PT_KIND_C || function->has_no_loop) &&
           evidence->cpu_ns / MAX(evidence->gaps, 1) >= NATIVE_GAP_NS;
}

static void detect_native_code(const struct inquiry *inquiry, struct pt_finding *finding)
{
    const struct pt_functions *functions = &inquiry->trace->functions;
    uint64_t most_ns = 0;
    if (!has_every_call(inquiry->trace))
        return;
    for (size_t i = 0; i < functions->count; i++) {
        const struct pt_function_evidence *evidence = &inquiry->evidence->functions[i];
        if (!ran_native_code(&functions->items[i], evidence))
            continue;
        finding->time_ns += evidence->cpu_ns;
        if (evidence->cpu_ns > most_ns) {
            most_ns = evidence->cpu_ns;
            finding->function = &functions->items[i];
        }
    }
    if (!finding->function)
        return;
    char *name = name_with_place(finding->function);
    bool is_named = inquiry->trace->processes[0].records_c_calls;
    finding->message = pt_format(
        "The time is inside native code: at least %s, %.0f%% of the busy time. %s of that is %s "
        "%s.%s",
        pt_show_duration(finding->time_ns).text, percent_of_busy(inquiry, finding->time_ns),
        pt_show_duration(most_ns).text,
        finding->function->kind == PT_KIND_C ? "in" : "directly below", name,
        is_named ? "" : " Record with -e c to name the C functions that Python calls.");
    finding->command = command_for_callers(inquiry, finding->function);
    free(name);
}

static const struct rule rules[] = {
    {"event_loop", detect_blocked_loop, 90 * MS, 2, 0},
    {"gil", detect_gil, LEAST_GIL_NS, 20, 5},
    {"lock", detect_lock, 100 * MS, 20, 5},
    {"gc", detect_gc, 100 * MS, 15, 5},
    {"imports", detect_imports, 400 * MS, 30, 20},
    {"native", detect_native_code, 200 * MS, 40, 10},
};

bool pt_findings_are_possible(const struct pt_selection *selection)
{
    return !pt_selection_names_calls(selection) && !selection->exclude &&
           !selection->min_duration_ns && !selection->max_depth;
}

static bool is_large(const struct rule *rule, const struct inquiry *inquiry, uint64_t time_ns)
{
    struct pt_window run =
        pt_selection_window(&inquiry->evidence->input->selection, inquiry->trace);
    return time_ns >= rule->least_ns &&
           percent_of_busy(inquiry, time_ns) >= rule->least_busy_percent &&
           time_ns >= run.duration_ns / 100 * rule->least_run_percent;
}

static void release_finding(struct pt_finding *finding)
{
    free(finding->message);
    free(finding->command);
}

struct pt_findings pt_findings_detect(const struct pt_evidence *evidence,
                                      const char *trace_arguments)
{
    const struct pt_input *input = evidence->input;
    struct pt_findings findings = {0};
    struct inquiry inquiry = {
        .evidence = evidence,
        .trace = input->trace,
        .trace_arguments = trace_arguments,
        .selection_arguments = pt_selection_arguments(&input->selection, input->trace),
        .busy_ns =
            evidence->self_ns - MIN(evidence->idle_ns + evidence->core_wait_ns, evidence->self_ns),
    };
    for (size_t i = 0; i < PT_COUNT_OF(rules); i++) {
        struct pt_finding finding = {rules[i].what};
        rules[i].detect(&inquiry, &finding);
        if (is_large(&rules[i], &inquiry, finding.time_ns))
            PT_APPEND(findings.items, findings.count) = finding;
        else
            release_finding(&finding);
    }
    free(inquiry.selection_arguments);
    return findings;
}

void pt_findings_release(struct pt_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        release_finding(&findings->items[i]);
    free(findings->items);
    *findings = (struct pt_findings){0};
}
