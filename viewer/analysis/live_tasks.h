/* Follows one thread's asyncio tasks, to tell whether the running one keeps any other waiting.
 *
 * A task that created another, and has not run since, is taken to be awaiting it. So a script that
 * awaits one task at a time, or a server that awaits its start-up, keeps nobody waiting. */
#pragma once

#include "viewer/replay/event.h"

/* Zero-initialized, it is at the start of a thread. */
struct pt_live_tasks {
    uint64_t running; /* 0 between steps */
    uint64_t count;   /* created and not ended */
    uint64_t *chain;  /* each of these tasks created the next, and has not run since */
    size_t chain_length;
    uint64_t first_created;
    uint64_t older_task;  /* the first to run whose creation was not replayed, or 0 */
    bool has_older_tasks; /* there was a second such task, so `count` is too low */
};

/* Takes in any event. */
void pt_live_tasks_note(struct pt_live_tasks *tasks, const struct pt_event *event);

/* Whether any task is alive, apart from the running one and those that await it. */
bool pt_live_tasks_are_waiting(const struct pt_live_tasks *tasks);

/* Frees and zeroes it. */
void pt_live_tasks_release(struct pt_live_tasks *tasks);
