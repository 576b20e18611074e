/* Gets the agent called as each interpreter starts. */
#pragma once

#include <stdbool.h>

/* Before Python is initialized, and harmless afterwards. `on_start` runs with the new interpreter
 * current, before `site` is imported: once for each initialization, and for each subinterpreter.
 * False if this Python lacks the built-in module that serves for it. */
bool pt_startup_intercept(void (*on_start)(bool main_interpreter));
