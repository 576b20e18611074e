/* Runs the recorder in a child process, without Python, and reads back what it left. */
#pragma once

#include "format/reader/image.h"

#include <stdatomic.h>

#define RECORDING_WRITERS 32

/* A writer records line events numbered from 1, within calls. */
struct found_lines {
    uint32_t first, last; /* all between them are there, once; 0 for none */
};

struct recording {
    /* The child's. */
    _Atomic uint32_t written[RECORDING_WRITERS]; /* lines whose recording has returned */
    uint32_t promised[RECORDING_WRITERS];        /* `written`, as the recorder began to finish */
    bool met_fault;

    /* As read. */
    struct found_lines found[RECORDING_WRITERS];
    uint64_t lost_events;
    bool has_trace, complete, stopped, trimmed, tail_missing;
    bool said_something;
};

/* `scenario` runs in the child, with the settings of the environment. The result lasts until the
 * next call. It fails the test on a crash, on any damage and on a line that is out of order. */
const struct recording *record_in_child(void (*scenario)(void));

/* The rest is the child's. */
extern struct recording *recording;

/* `keep_last` is that setting, or 0. False if the process runs untraced. */
bool start_recorder(uint64_t keep_last);

/* `finish` is pt_recorder_finish or pt_recorder_stop. */
void finish_recorder(void (*finish)(void));

/* Records that many more lines. One thread serves each writer. */
void write_lines(uint32_t writer, uint32_t count);
