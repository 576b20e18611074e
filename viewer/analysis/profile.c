#include "viewer/analysis/profile.h"

#include "viewer/base/order.h"

void pt_profile_release(struct pt_profile *group)
{
    free(group->rows);
    free(group->threads);
    *group = (struct pt_profile){0};
}

int pt_profile_break_tie(const struct pt_profile_row *a, const struct pt_profile_row *b)
{
    int order = strcmp(a->function->name, b->function->name);
    if (!order)
        order = PT_COMPARE(a->function, b->function);
    if (!order)
        order = PT_COMPARE(a->thread->process, b->thread->process);
    if (!order)
        order = PT_COMPARE(a->thread, b->thread);
    if (!order)
        order = PT_COMPARE((uintptr_t)a->values, (uintptr_t)b->values);
    return order ? order : PT_COMPARE(a->task, b->task);
}

static int compare_totals(const void *left, const void *right)
{
    const struct pt_profile_row *a = left, *b = right;
    int order = PT_COMPARE(b->total_ns, a->total_ns);
    return order ? order : pt_profile_break_tie(a, b);
}

void pt_profile_sort_by_total(struct pt_profile *group)
{
    pt_sort(group->rows, group->row_count, sizeof *group->rows, compare_totals);
}

const char *pt_grouping_name(size_t index)
{
    static const char *const names[] = {[PT_BY_RUN] = "run",
                                        [PT_BY_THREAD] = "thread",
                                        [PT_BY_PROCESS] = "process",
                                        [PT_BY_RANK] = "rank",
                                        [PT_BY_TASK] = "task",
                                        [PT_BY_ARGS] = "args",
                                        NULL};
    return names[index];
}

bool pt_in_one_group(enum pt_grouping grouping, const struct pt_thread *a,
                     const struct pt_thread *b)
{
    return grouping == PT_BY_RUN || (grouping == PT_BY_PROCESS && a->process == b->process) ||
           (grouping == PT_BY_RANK && a->process->identity->rank == b->process->identity->rank);
}
