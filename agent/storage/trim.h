/* Deletes the oldest data of the run on this host, whichever process wrote it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_trimmed {
    uint64_t remaining; /* bytes */
    bool discarded;
};

/* Deletes files until at most `target` bytes remain, or only those that must stay: the trace file
 * and the live file of a running process. Several processes may trim at once. False sets errno.
 *
 * The newest kept parts go only when nothing else is left, as long as they take at most
 * `kept_share` bytes together with the files of ended processes that they need. */
bool pt_trim(uint64_t target, uint64_t kept_share, struct pt_trimmed *trimmed);
