/* How a report names the groups of --by: in a heading in text, and otherwise by summary's keys. */
#pragma once

#include "viewer/analysis/groups.h"
#include "viewer/analysis/task_profile.h"
#include "viewer/output/table.h"

#define PT_GROUP_COLUMN_COUNT 6

struct pt_group_names {
    enum pt_grouping grouping;
    const struct pt_trace *trace;
    struct pt_task_names tasks;
};

/* Finds the names of these groups. It says so if there is no rank or task to group by. */
struct pt_group_names pt_group_names_find(const struct pt_input *input, enum pt_grouping grouping,
                                          const struct pt_group_key *groups, size_t count);
void pt_group_names_release(struct pt_group_names *names);

/* Sets PT_GROUP_COLUMN_COUNT columns. Those that the grouping lacks are left out. */
void pt_group_columns_choose(enum pt_grouping grouping, struct pt_column *columns);
void pt_group_cells_fill(const struct pt_group_names *names, const struct pt_group_key *group,
                         struct pt_cell *cells);

/* The same keys, in an object that the caller has begun. */
void pt_group_print_json(const struct pt_group_names *names, const struct pt_group_key *group,
                         struct pt_json *json);

/* As in "thread Worker-1 (4711)". It is not yet escaped, and the caller frees it. */
char *pt_group_heading(const struct pt_group_names *names, const struct pt_group_key *group);
