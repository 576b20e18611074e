/* Blocks that an extension allocates itself and reports to tracemalloc, as NumPy does with array
 * data. Exporting those functions would lose to a static interpreter's own, so each extension's
 * calls are redirected as it is loaded. */
#pragma once

#include <stdbool.h>

/* False if the extensions that are loaded later can't be reached. */
bool pt_memory_hook_extensions(void);
