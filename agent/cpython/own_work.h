/* Marks the stretches in which the agent itself uses the interpreter. They nest. */
#pragma once

#include "agent/record/cursor.h"

/* While it is not 0, what the calling thread allocates is not the program's. */
extern PT_THREAD_LOCAL unsigned pt_own_work_depth;
