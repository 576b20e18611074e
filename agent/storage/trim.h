/* Deletes the oldest data of the run on this host, whichever process wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_trimmed {
    uint64_t remaining; /* bytes */
    bool discarded;
};

/* Deletes until at most `target` bytes remain, or nothing that may go: a running process keeps its
 * names and its live buffers. Processes may do so at the same time. False sets errno. */
bool pt_trim(uint64_t target, struct pt_trimmed *trimmed);
