/* The size of the run on this host, added up in a small file that its processes all map. */
#pragma once

#include <stdint.h>

/* Once in each process image, after the trace directory exists. Where the file cannot be shared,
 * the process counts on its own from the size that the directory has now. */
void pt_ledger_join(void);

/* Returns the new size. */
uint64_t pt_ledger_add(int64_t bytes);

/* The last process to leave removes the file. */
void pt_ledger_leave(void);
