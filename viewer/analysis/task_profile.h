/* The flat profile of each asyncio task. A frame belongs to the task that was running when it was
 * entered. A task's figures are held only while it lives. */
#pragma once

#include "viewer/analysis/profile.h"

/* Implements pt_profile_stream for PT_BY_TASK. One pass counts the tasks that are alive at the
 * same time. Each further pass profiles as many of them as fit in memory. */
void pt_task_profile_stream(struct pt_input *input, pt_profile_visitor *visit, void *context);

/* Zero-initialized, it is empty. */
struct pt_task_names {
    struct pt_keys tasks;
    char **names;
};

/* Finds the names of these rows' tasks, wherever in the trace they are. It reads the trace again.
 */
struct pt_task_names pt_task_names_find(const struct pt_input *input,
                                        const struct pt_profile_row *rows, size_t count);

/* The name of one of those rows' task; NULL if the row is of no task. */
const char *pt_task_name(const struct pt_task_names *names, const struct pt_profile_row *row);

void pt_task_names_release(struct pt_task_names *names);
