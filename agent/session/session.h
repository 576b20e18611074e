/* Starts and ends the recording of an interpreter that was found. */
#pragma once

#include <stdbool.h>

/* With that interpreter current, as it starts. */
void pt_install(bool main_interpreter);

/* In the main interpreter, when the program asks for a recording. A failure has been reported. */
enum pt_install_result {
    PT_INSTALLED,
    PT_INSTALL_CANNOT_WRITE,
    PT_INSTALL_CANNOT_HOOK,
};
enum pt_install_result pt_install_late(void);

/* Removes the hooks of a late start, and ends its recording. */
void pt_install_remove(void);

/* Whether the main interpreter is hooked. */
bool pt_install_is_active(void);

/* Writes the last notes and ends the recording, for a process that is about to exit. */
void pt_install_finish(void);

/* Has the recording finished as the process exits. It may be called again. */
void pt_install_finish_at_exit(void);
