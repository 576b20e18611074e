/* Starts and ends the recording of an interpreter that was found. */
#pragma once

#include <stdbool.h>

/* With that interpreter current, as it starts. */
void pt_install(bool main_interpreter);

/* As the process exits. */
void pt_install_finish(void);
