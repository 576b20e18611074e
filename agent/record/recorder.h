/* The recorder of this process image, and the lanes of its threads. */
#pragma once

#include "agent/record/lane.h"
#include "agent/record/symbols.h"

/* Generations leave their low bits to those who store them. */
#define PT_GENERATION_SHIFT 8

struct pt_recorder {
    struct pt_output output;
    struct pt_symbols symbols;
    /* A forked child has a new recorder and new symbol ids, while its code objects still hold the
     * parent's. Whatever keeps an id keeps this with it. It is never 0. */
    uint32_t generation;
    pid_t pid;

    pthread_mutex_t lock; /* taken before any other */
    struct pt_lane *lanes, *free_lanes;
    uint32_t thread_count;
};

/* Once, before the first event. False if the process cannot be traced, which has been reported. */
bool pt_recorder_init(void);

/* This process's recorder, opened on first use; NULL if it has none. */
struct pt_recorder *pt_recorder_get(void);

/* The calling thread's lane, if it has one in this process. */
struct pt_lane *pt_recorder_lane(void);

/* Gives the calling thread a lane. NULL if recording has stopped. */
struct pt_lane *pt_recorder_attach(struct pt_recorder *recorder);

/* True once for the thread that forked, in the child, which has frames that it did not enter. */
bool pt_recorder_take_inherited(void);

/* Names a thread that has a lane. */
void pt_recorder_name_thread(struct pt_recorder *recorder, pthread_t thread, struct pt_text name);

/* Tells that the calling thread's forks will only exec, until it is called again with false. */
void pt_recorder_expect_exec(bool expected);

/* Writes everything out and marks the clean end. Later events are dropped. */
void pt_recorder_finish(void);

/* Brackets work that takes the recorder's locks or makes system calls. It keeps errno, holds off
 * cancellation, and is refused while the thread is inside another, as from a signal handler. */
struct pt_section {
    int saved_errno;
    int cancel_state;
};
bool pt_section_enter(struct pt_section *section);
void pt_section_leave(const struct pt_section *section);
