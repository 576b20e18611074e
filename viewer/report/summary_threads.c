/* The summary's table of threads, with the share of each one's time that went to the GIL. */
#include "viewer/base/memory.h"
#include "viewer/base/order.h"
#include "viewer/output/units.h"
#include "viewer/report/summary.h"

#include <stdio.h>
#include <sys/param.h>

#define TEXT_ROWS 10
#define LEAST_SHOWN_SHARE 0.001 /* unless the summary is by thread */

enum column {
    GIL_SHARE,
    GIL,
    TOTAL,
    RANK,
    PID,
    TID,
    THREAD,
    COLUMN_COUNT
};

static const struct pt_column columns[COLUMN_COUNT] = {
    [GIL_SHARE] = {"gil_share", "GIL%", PT_COLUMN_SHARE, .style = PT_BOLD},
    [GIL] = {"gil_ns", "waiting", PT_COLUMN_DURATION},
    [TOTAL] = {"total_ns", "total", PT_COLUMN_DURATION},
    [RANK] = {"rank", NULL, PT_COLUMN_ID},
    [PID] = {"pid", "pid", PT_COLUMN_ID, 1},
    [TID] = {"tid", "tid", PT_COLUMN_ID, 2},
    [THREAD] = {"thread", "thread", PT_COLUMN_TEXT, .style = PT_ACCENT},
};

static double gil_share(const struct pt_thread_times *times)
{
    return (double)times->gil_ns / (double)MAX(times->total_ns, 1);
}

static void fill_row(void *threads, size_t index, struct pt_cell *cells)
{
    const struct pt_thread_times *times = (struct pt_thread_times *)threads + index;
    const struct pt_identity *identity = times->thread->process->identity;
    cells[GIL_SHARE].real = gil_share(times);
    cells[GIL].number = times->gil_ns;
    cells[TOTAL].number = times->total_ns;
    cells[RANK].number = (uint64_t)identity->rank;
    cells[RANK].absent = identity->rank < 0;
    cells[PID].number = identity->pid;
    cells[TID].number = times->thread->recorded->tid;
    cells[THREAD].text = times->thread->name;
}

static int compare_waits(const void *left, const void *right)
{
    const struct pt_thread_times *a = left, *b = right;
    int order = PT_COMPARE(b->gil_ns, a->gil_ns);
    if (!order)
        order = PT_COMPARE(a->thread->process, b->thread->process);
    return order ? order : PT_COMPARE(a->thread, b->thread);
}

void pt_summary_print_gil(FILE *out, const struct pt_summary *summary)
{
    bool shows_all = summary->rules.grouping == PT_BY_THREAD;
    struct pt_thread_times *waiters = NULL;
    size_t count = 0;
    for (size_t i = 0; i < summary->thread_count; i++)
        if (summary->threads[i].gil_ns &&
            (shows_all || gil_share(&summary->threads[i]) >= LEAST_SHOWN_SHARE))
            PT_APPEND(waiters, count) = summary->threads[i];
    if (!count)
        return;
    size_t shown = MIN(count, summary->rules.top);
    if (!shows_all && summary->rules.top != UINT64_MAX)
        shown = MIN(count, TEXT_ROWS);
    pt_sort(waiters, count, sizeof *waiters, compare_waits);
    fprintf(out, "\n%s waited for the GIL", pt_show_counted(count, "thread", "threads").text);
    if (shown < count)
        fprintf(out, " (%zu shown; --top 0 shows all)", shown);
    fprintf(out, "%s\n",
            summary->drops_frames ? ". GIL% is of the selected calls' time only:" : ":");
    pt_table_print_text(out, &(struct pt_table){columns, COLUMN_COUNT, shown, fill_row, waiters});
    free(waiters);
}

void pt_summary_print_threads(const struct pt_summary *summary, struct pt_json *json)
{
    pt_table_print_json(&(struct pt_table){columns, COLUMN_COUNT, summary->thread_count, fill_row,
                                           summary->threads},
                        json, "threads");
}
