/* Deletes the oldest data of the run on this host, whichever process wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_trimmed {
    uint64_t remaining; /* bytes */
    bool discarded;
};

/* Deletes files until at most `target` bytes remain, or only those that must stay: the trace file
 * and the live file of a running process. Several processes may trim at once. False sets errno. */
bool pt_trim(uint64_t target, struct pt_trimmed *trimmed);
