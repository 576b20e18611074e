/* A task that is written in C runs no Python code of its own, under asyncio's loop or uvloop's. It
 * takes a step when it is created eagerly, when a step wrapper is called, or when it is woken. */
#pragma once

#include "agent/cpython/api.h"

/* Has the tasks of the `_asyncio` module reported. `may_be_waiting` tells that some may exist
 * already. False if the module is not as expected. */
bool pt_c_tasks_patch(PyObject *module, bool may_be_waiting);
