#include "agent/cpython/own_work.h"

PT_THREAD_LOCAL unsigned pt_own_work_depth;
