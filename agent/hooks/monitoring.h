/* Sees calls through sys.monitoring, from 3.12. */
#pragma once

#include <stdbool.h>

/* For the current interpreter. False if the tool id is taken, or the interpreter refuses. */
bool pt_monitoring_install(bool main_interpreter);
