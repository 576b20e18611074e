/* A buffer: the buffer that one thread records into. When the thread ends, another gets it. */
#pragma once

#include "agent/record/cursor.h"
#include "agent/storage/output.h"
#include "format/trace/stack.h"

#define PT_THREAD_NAME_MAX 256

struct pt_thread_buffer {
    struct pt_cursor *cursor;
    struct pt_live_slot *slot;
    struct pt_output *output;
    bool durable; /* the slot is in the live file */

    /* The owner's. */
    bool paused;
    bool awaits_frames; /* the frames that are open are still to be recorded */
    uint64_t stack_id;  /* kept only during those two */
    uint64_t ticked_ns; /* when the listener last had a tick on this thread, or 0 */

    pthread_mutex_t lock; /* held to seal, which the exiting thread does for all */
    struct pt_stack stack;
    bool finished; /* nothing more will be sealed */
    bool stranded; /* the slot holds events that could not be written */
    bool retired;  /* its recording has ended; the recorder's lock guards this too */

    /* The recorder's, under its lock. */
    struct pt_thread_buffer *next, *next_free;
    pthread_t owner;
    bool has_ended;  /* so has its thread, but the buffer could not be freed */
    uint32_t thread; /* its number; 0 while the buffer is free */
    char name[PT_THREAD_NAME_MAX];
    size_t name_size;
};

/* NULL stops the recording. */
struct pt_thread_buffer *pt_thread_buffer_new(struct pt_output *output);

/* Gives an empty or retired buffer to the calling thread. False stops the recording. */
bool pt_thread_buffer_begin(struct pt_thread_buffer *buffer, uint32_t thread, uint32_t generation);

/* The owner's: writes the buffer out and empties it. False if recording has stopped. */
bool pt_thread_buffer_seal(struct pt_thread_buffer *buffer);

/* The same, for a thread that goes on recording. */
bool pt_thread_buffer_renew(struct pt_thread_buffer *buffer);

/* The owner's: adds an event at the present time, sealing first if need be, and lets the hot path
 * go on from there. Returns that time; 0 if the event was lost. */
uint64_t pt_thread_buffer_record(struct pt_thread_buffer *buffer, uint32_t tag,
                                 const uint64_t *payload);

/* The owner's: adds a tracer pause from that time, or from the last event if that is later. */
void pt_thread_buffer_record_pause(struct pt_thread_buffer *buffer, uint64_t began_ns);

void pt_thread_buffer_close_frames(struct pt_thread_buffer *buffer);
bool pt_thread_buffer_take_frames(struct pt_thread_buffer *buffer);

/* Any thread's: writes out what is there, for the last time. False if events remain in the slot. */
bool pt_thread_buffer_finish(struct pt_thread_buffer *buffer);

/* Any thread's: takes a finished buffer out of its recording, and leaves it to its owner. */
void pt_thread_buffer_retire(struct pt_thread_buffer *buffer);

/* For a retired buffer that nobody writes to. */
void pt_thread_buffer_drop_slot(struct pt_thread_buffer *buffer);
