/* The start of a trace file, which identifies the process and lists its settings. */
#pragma once

#include "format/config/config.h"

#include <sys/types.h>

/* How and when the recording of a process image began. */
struct pt_birth {
    uint64_t ns, unix_ns;
    pid_t parent;
    bool forked;
    bool is_late; /* the program was running already, and asked for the recording */
};

/* Returns the file's header and its process record for the caller to free; NULL if memory ran out.
 */
uint8_t *pt_opening_encode(const struct pt_config *config, const struct pt_birth *birth,
                           bool has_live_file, size_t *size);
