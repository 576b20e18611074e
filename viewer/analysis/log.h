/* The event log: a record for each entry, exit and other event, in the replay's order. */
#pragma once

#include "viewer/output/units.h"
#include "viewer/replay/replay.h"

/* docs/memory.md says what the fields of each event hold. Texts last until the visit returns. */
struct pt_log_record {
    const struct pt_thread *thread;
    uint64_t time_ns;
    const char *event;
    /* If not NULL, what text calls the event, in place of `event` and `value1`. */
    const char *plain_event;
    struct pt_shown value1; /* a number as JSON has it, or empty for one that is not finite */
    int64_t bytes;          /* allocated, or if negative freed */
    bool is_memory;         /* value1 is an address */
    uint32_t function;      /* or a label; PT_NO_FUNCTION for none */
    uint32_t caller;
    const char *text; /* if not NULL, it stands in for the function's name; arbitrary bytes */
};

/* `visit` returns false to end the log early. Returns false after saying why it failed. */
bool pt_log_replay(struct pt_input *input,
                   bool (*visit)(void *context, const struct pt_log_record *), void *context);
