#include "viewer/report/groups.h"

#include "viewer/base/memory.h"

#include <inttypes.h>

enum column {
    RANK,
    PID,
    TID,
    THREAD,
    TASK_ID,
    TASK,
};

static const struct pt_column all_columns[PT_GROUP_COLUMN_COUNT] = {
    [RANK] = {"rank", NULL, PT_COLUMN_ID},       [PID] = {"pid", NULL, PT_COLUMN_ID},
    [TID] = {"tid", NULL, PT_COLUMN_ID},         [THREAD] = {"thread", NULL, PT_COLUMN_TEXT},
    [TASK_ID] = {"task_id", NULL, PT_COLUMN_ID}, [TASK] = {"task", NULL, PT_COLUMN_TEXT},
};

static struct pt_profile_row as_row(const struct pt_group_key *group)
{
    return (struct pt_profile_row){.thread = group->thread, .task = group->task};
}

struct pt_group_names pt_group_names_find(const struct pt_input *input, enum pt_grouping grouping,
                                          const struct pt_group_key *groups, size_t count)
{
    struct pt_profile_row *tasks = NULL;
    size_t task_count = 0;
    bool has_rank = false;
    for (size_t i = 0; i < count; i++) {
        has_rank |= groups[i].rank >= 0;
        if (groups[i].task)
            PT_APPEND(tasks, task_count) = as_row(&groups[i]);
    }
    if (grouping == PT_BY_RANK && count && !has_rank)
        pt_say("no process here has a rank; --by process lists them apart");
    if (grouping == PT_BY_TASK && count && !task_count)
        pt_say("no asyncio task ran here, so the groups are threads");
    struct pt_group_names names = {grouping, input->trace,
                                   pt_task_names_find(input, tasks, task_count)};
    free(tasks);
    return names;
}

void pt_group_names_release(struct pt_group_names *names)
{
    pt_task_names_release(&names->tasks);
}

void pt_group_columns_choose(enum pt_grouping grouping, struct pt_column *columns)
{
    static const size_t counts[] = {[PT_BY_RANK] = PID,
                                    [PT_BY_PROCESS] = TID,
                                    [PT_BY_THREAD] = TASK_ID,
                                    [PT_BY_TASK] = PT_GROUP_COLUMN_COUNT};
    for (size_t i = 0; i < PT_GROUP_COLUMN_COUNT; i++)
        columns[i] = i < counts[grouping] ? all_columns[i] : (struct pt_column){0};
}

static const char *task_name(const struct pt_group_names *names, const struct pt_group_key *group)
{
    struct pt_profile_row row = as_row(group);
    return pt_task_name(&names->tasks, &row);
}

void pt_group_cells_fill(const struct pt_group_names *names, const struct pt_group_key *group,
                         struct pt_cell *cells)
{
    cells[RANK] = (struct pt_cell){.number = (uint64_t)group->rank, .absent = group->rank < 0};
    if (group->process)
        cells[PID].number = group->process->identity->pid;
    if (group->thread) {
        cells[TID].number = group->thread->recorded->tid;
        cells[THREAD].text = group->thread->name;
    }
    cells[TASK_ID] = (struct pt_cell){.number = group->task, .absent = !group->task};
    cells[TASK].text = task_name(names, group);
}

struct named_group {
    const struct pt_group_names *names;
    const struct pt_group_key *key;
};

static void fill_row(void *context, size_t row, struct pt_cell *cells)
{
    const struct named_group *group = context;
    pt_group_cells_fill(group->names, group->key, cells);
}

void pt_group_print_json(const struct pt_group_names *names, const struct pt_group_key *group,
                         struct pt_json *json)
{
    struct pt_column columns[PT_GROUP_COLUMN_COUNT];
    pt_group_columns_choose(names->grouping, columns);
    struct pt_table table = {columns, PT_GROUP_COLUMN_COUNT, 1, fill_row,
                             &(struct named_group){names, group}};
    pt_table_print_json_members(&table, 0, json);
}

char *pt_group_heading(const struct pt_group_names *names, const struct pt_group_key *group)
{
    if (!group->process)
        return group->rank < 0 ? pt_strdup("no rank") : pt_format("rank %" PRId64, group->rank);
    uint32_t pid = group->process->identity->pid;
    if (!group->thread)
        return pt_format("process %s (%" PRIu32 ")", group->process->name, pid);
    if (group->task && names->trace->process_count > 1)
        return pt_format("task %s of process %" PRIu32, task_name(names, group), pid);
    if (group->task)
        return pt_format("task %s", task_name(names, group));
    return pt_format("thread %s (%" PRIu32 ")%s", group->thread->name, group->thread->recorded->tid,
                     names->grouping == PT_BY_TASK ? ", outside tasks" : "");
}
