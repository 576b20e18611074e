/* The source `waits`: when a thread was not running, and what it waited for. */
#include "agent/sources/source.h"

const struct pt_source pt_source_waits = {0};
