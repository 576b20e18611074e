/* The recorder of this process image, and the buffers of its threads. */
#pragma once

#include "agent/os/critical_section.h"
#include "agent/record/symbol_table.h"
#include "agent/record/thread_buffer.h"

/* Generations leave their low bits to those who store them. */
#define PT_GENERATION_SHIFT 14

struct pt_recorder {
    struct pt_output output;
    struct pt_symbol_table symbols;
    /* A forked child has a new recorder and new symbol ids, while its code objects still hold the
     * parent's. Whatever keeps an id keeps this with it. It is never 0. */
    uint32_t generation;
    pid_t pid;
    struct pt_birth birth;

    pthread_mutex_t lock; /* taken before any other */
    struct pt_thread_buffer *buffers, *free_buffers;
    uint32_t thread_count;
    bool noted_as_paused;
};

/* Tells a higher layer about the passing of time, and about forks. Either function may be NULL. */
struct pt_recorder_listener {
    /* Runs on each thread that is recording events, about every 10 ms. It may record events. */
    void (*on_tick)(uint64_t now_ns);
    /* Runs in a forked child before it records anything, even after a fork that ran no handlers.
     * It may run twice for one fork. It must not record, since the recorder is not open yet. */
    void (*on_fork)(void);
};

/* Replaces the listener, which must stay valid for good. NULL removes it. */
void pt_recorder_listen(const struct pt_recorder_listener *listener);

/* Never NULL. */
const struct pt_recorder_listener *pt_recorder_listener(void);

/* Before the first event. False if the process cannot be traced, which has been reported. */
bool pt_recorder_init(const struct pt_config *config);

/* Opens a recording that the program asked for, the first or a later one. False has been reported.
 */
bool pt_recorder_start(const struct pt_config *config);

/* Finishes that recording, and lets go of its files. */
void pt_recorder_stop(void);

/* This process's recorder, opened on first use; NULL if it has none. */
struct pt_recorder *pt_recorder_get(void);

/* The calling thread's buffer, if it has one in this process. */
struct pt_thread_buffer *pt_recorder_own_buffer(void);

/* Gives the calling thread a buffer. NULL if recording has stopped. */
struct pt_thread_buffer *pt_recorder_attach(struct pt_recorder *recorder);

/* True once for a thread with open frames that its buffer has not seen: in a forked child, after a
 * pause or after a late start. The caller records them. */
bool pt_recorder_take_inherited(void);

/* Names a thread that has a buffer. */
void pt_recorder_name_thread(struct pt_recorder *recorder, pthread_t thread, struct pt_text name);

/* Tells that the calling thread's forks will only exec, until it is called again with false. */
void pt_recorder_expect_exec(bool expected);
bool pt_recorder_expects_exec(void);

/* Writes everything out and marks the clean end. Later events are dropped. */
void pt_recorder_finish(void);
