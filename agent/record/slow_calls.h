/* PYTRACE_KEEP_SLOW: which functions and spans have a time limit, and what follows when a call
 * exceeds it. */
#pragma once

#include "agent/record/symbol_table.h"
#include "format/config/config.h"

/* The configuration must stay valid until the next recording has begun. */
void pt_slow_calls_start(const struct pt_config *config);

/* The least limit that the setting gives the symbol, or 0 if it gives none. */
uint64_t pt_slow_calls_limit(const struct pt_symbol *symbol);

/* For a call that is ending on this thread: keeps its moment if it has lasted longer than the
 * limit. Preserves errno. */
void pt_slow_calls_check(uint32_t symbol, uint64_t start_ns, uint64_t limit_ns);
