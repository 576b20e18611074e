/* What the two kinds of asyncio task share. The calling thread holds the GIL, with no exception
 * pending. No task is kept alive. */
#pragma once

#include "agent/cpython/api.h"

void pt_task_note_creation(PyObject *object);

/* Around one step of a task. Steps nest, when a task starts eagerly or runs a loop of its own. */
void pt_task_begin_step(PyObject *object);
void pt_task_end_step(PyObject *object);

/* The id of the task whose step is the calling thread's innermost, or 0. */
uint64_t pt_task_running(void);

/* How many steps are open on the calling thread. */
unsigned pt_task_step_depth(void);

/* Closes a step whose beginning was not seen. */
void pt_task_forget_step(void);

/* A pause has ended, perhaps within a step. */
void pt_task_resume_after_pause(void);

extern _Atomic bool pt_tasks_are_on;

/* Set for a flight recorder, which may discard the buffer that has a task's name. */
extern bool pt_tasks_repeat_names;
