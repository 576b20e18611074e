/* What the two kinds of asyncio task share. The calling thread holds the GIL, with no exception
 * pending. No task is kept alive. */
#pragma once

#include "agent/cpython/api.h"

void pt_task_note_creation(PyObject *object);

/* Around one step of a task. Steps nest, when a task starts eagerly or runs a loop of its own. */
void pt_task_begin_step(PyObject *object);
void pt_task_end_step(PyObject *object);

/* task_patches.c: gets the tasks of the `_asyncio` module reported. False if it is not as known. */
bool pt_task_patch(PyObject *module);
extern _Atomic bool pt_tasks_are_on;
