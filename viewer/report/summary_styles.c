/* The summary in the layouts of TAU's `pprof` and of APEX. */
#include "viewer/analysis/profile_stream.h"
#include "viewer/base/memory.h"
#include "viewer/export/hpc.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"
#include "viewer/report/corrected.h"
#include "viewer/report/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#define TAU_RULE_WIDTH 87
#define APEX_RULE_WIDTH 80
#define APEX_NAME_WIDTH 52
#define NS_PER_MS 1000000

struct tau_table {
    FILE *out;
    struct pt_summary_rules rules;
    struct pt_nodes nodes;
};

/* Scripts read these layouts, so the line that they don't expect goes to stderr. */
static void explain_apart(FILE *out, const struct pt_input *input)
{
    fflush(out);
    pt_corrected_explain(stderr, input->corrects_times);
}

static void print_rule(FILE *out, int width)
{
    while (width--)
        fputc('-', out);
    fputc('\n', out);
}

/* 0.812, 7,354, 2:11.067 or 1:42:02.260 */
static void print_milliseconds(FILE *out, uint64_t ns)
{
    uint64_t ms = ns / NS_PER_MS, hours = ms / 3600000;
    unsigned minutes = ms / 60000 % 60, seconds = ms / 1000 % 60, rest = ms % 1000;
    char text[40];
    if (hours)
        snprintf(text, sizeof text, "%" PRIu64 ":%02u:%02u.%03u", hours, minutes, seconds, rest);
    else if (minutes)
        snprintf(text, sizeof text, "%u:%02u.%03u", minutes, seconds, rest);
    else if (seconds)
        snprintf(text, sizeof text, "%u,%03u", seconds, rest);
    else if (rest)
        snprintf(text, sizeof text, "%u", rest);
    else
        snprintf(text, sizeof text, "%.3g", (double)ns / NS_PER_MS);
    fprintf(out, " %12s", text);
}

static void print_tau_row(FILE *out, const char *name, const struct pt_profile_row *row,
                          uint64_t span_ns)
{
    uint64_t calls = row->calls + row->resumes;
    fprintf(out, "%5.1f", span_ns ? 100 * (double)row->total_ns / (double)span_ns : 100);
    print_milliseconds(out, row->self_ns);
    print_milliseconds(out, row->total_ns);
    fprintf(out, " %11" PRIu64 " %11" PRIu64 " %10.0f %s\n", calls, row->subcalls,
            (double)row->total_ns / 1000 / (double)MAX(calls, 1), name);
}

static bool print_tau_thread(void *context, struct pt_profile *group)
{
    struct tau_table *table = context;
    FILE *out = table->out;
    struct pt_profile_row application = pt_application_row(&group->threads[0]);
    if (table->nodes.process)
        fputc('\n', out);
    pt_nodes_place(&table->nodes, group->thread);
    fprintf(out, "NODE %" PRIu64 ";CONTEXT 0;THREAD %" PRIu64 ":\n", table->nodes.node,
            table->nodes.thread);
    print_rule(out, TAU_RULE_WIDTH);
    fputs("%Time    Exclusive    Inclusive       #Call      #Subrs  Inclusive Name\n"
          "              msec   total msec                          usec/call\n",
          out);
    print_rule(out, TAU_RULE_WIDTH);
    print_tau_row(out, PT_TAU_APPLICATION, &application, application.total_ns);
    pt_summary_sort(group->rows, group->row_count, table->rules.sort);
    for (size_t i = 0; i < MIN(group->row_count, table->rules.top); i++) {
        char *name = pt_timer_name(group->rows[i].function, "");
        print_tau_row(out, name, &group->rows[i], application.total_ns);
        free(name);
    }
    return !ferror(out);
}

void pt_summary_print_tau(FILE *out, struct pt_input *input, struct pt_summary_rules rules)
{
    struct tau_table table = {out, rules, pt_nodes_begin(input, false)};
    pt_profile_stream(input, PT_BY_THREAD, print_tau_thread, &table);
    explain_apart(out, input);
}

/* With as many decimals as the column holds. */
static void print_seconds(FILE *out, double ns)
{
    double seconds = ns / PT_NS_PER_SECOND;
    int whole_digits = snprintf(NULL, 0, "%.0f", seconds);
    fprintf(out, " %8.*f", MAX(7 - whole_digits, 0), seconds);
}

/* Frees the name. */
static void print_apex_row(FILE *out, char *name, uint64_t calls, uint64_t total_ns)
{
    pt_text_fit(name, APEX_NAME_WIDTH, false);
    fprintf(out, "%*s%s : %6" PRIu64, (int)(APEX_NAME_WIDTH - pt_text_width(name)), "", name,
            calls);
    print_seconds(out, (double)total_ns / (double)MAX(calls, 1));
    print_seconds(out, (double)total_ns);
    fputc('\n', out);
    free(name);
}

static void print_apex_heading(FILE *out, const struct pt_summary *summary)
{
    time_t start = (time_t)(summary->trace->start_unix_ns / PT_NS_PER_SECOND);
    struct tm local;
    char date[40] = "";
    size_t processes = 0;
    if (localtime_r(&start, &local))
        strftime(date, sizeof date, "%d/%m/%Y %H:%M:%S", &local);
    for (size_t i = 0; i < summary->thread_count; i++)
        processes +=
            !i || summary->threads[i].thread->process != summary->threads[i - 1].thread->process;
    fprintf(out,
            "Start Date/Time: %s\nElapsed time: %.6f seconds\nTotal processes detected: %zu\n"
            "Worker Threads observed: %zu\n\n%-*s : #calls|   mean |   total\n",
            date, (double)summary->trace->duration_ns / PT_NS_PER_SECOND, processes,
            summary->thread_count, APEX_NAME_WIDTH, "CPU Timers");
    print_rule(out, APEX_RULE_WIDTH);
}

void pt_summary_print_apex(FILE *out, struct pt_input *input, struct pt_summary_rules rules)
{
    struct pt_summary summary =
        pt_summary_gather(input, (struct pt_summary_rules){PT_BY_RUN, rules.sort, UINT64_MAX});
    uint64_t timers = 0;
    print_apex_heading(out, &summary);
    print_apex_row(out, pt_strdup("APEX MAIN"), 1,
                   pt_selection_window(&input->selection, input->trace).duration_ns);
    for (size_t i = 0; i < summary.row_count; i++) {
        const struct pt_profile_row *row = &summary.rows[i];
        timers += row->calls + row->resumes;
        if (i < rules.top)
            print_apex_row(out, pt_timer_name(row->function, ",0"), row->calls + row->resumes,
                           row->total_ns);
    }
    print_rule(out, APEX_RULE_WIDTH);
    fprintf(out, "%*s : %" PRIu64 "\n", APEX_NAME_WIDTH, "Total timers", timers);
    explain_apart(out, input);
    pt_summary_release(&summary);
}
