/* Notes a Python child that is started without the variables through which it would join the run.
 * Its environment is left as the program made it. */
#pragma once

/* Looks at the interpreter's calls of exec and posix_spawn from now on. */
void pt_children_watch_exec(void);

/* Looks at what `subprocess` and `multiprocessing` start, once either has been imported. */
void pt_children_watch_subprocess(void);
