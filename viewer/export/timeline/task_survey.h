/* Finds the asyncio tasks that lived longest, with their names and lives. That takes a replay of
 * its own, since a task's name, creation and end may be on any thread and come in any order. */
#pragma once

#include "viewer/replay/replay.h"

struct pt_task {
    const struct pt_process *process;
    uint64_t id;
    char *name;                /* or NULL */
    uint64_t start_ns, end_ns; /* its life, as far as the window shows it */
    uint64_t idle_ns;          /* the end of its last run, or 0 */
    uint64_t named_ns;
    uint64_t ran_ns, runs;
    const struct pt_thread *runner; /* the last thread that ran it */
    bool has_ended, has_moved;      /* `has_moved`: it ran on several threads */

    /* The drawing's own, and zero at first. */
    uint32_t track;
    uint64_t drawn_ns;
    uint32_t *awaits; /* the functions that it is suspended in, outermost first */
    size_t await_count;
};

struct pt_task_survey {
    struct pt_keys keys;
    struct pt_task *tasks;
    uint64_t left_out;
};

/* Keeps at most `limit` tasks. Memory grows with that, and with the tasks alive at one time. */
struct pt_task_survey pt_task_survey_run(struct pt_input *input, uint64_t limit);

/* NULL if it was left out. */
struct pt_task *pt_task_survey_find(const struct pt_task_survey *survey,
                                    const struct pt_process *process, uint64_t id);

void pt_task_survey_release(struct pt_task_survey *survey);

/* Where the timeline of a process ends: at its own end, or at --to. */
uint64_t pt_task_horizon(const struct pt_input *input, const struct pt_process *process);
