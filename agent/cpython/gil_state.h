/* The end of the interpreter's GIL structure, which is the same in every supported version.
 * A test compares it with each one's headers. */
#pragma once

#include <pthread.h>

struct pt_gil_state {
    unsigned long switch_number; /* grows, under both mutexes, when another thread takes the GIL */
    pthread_cond_t cond;         /* a thread that wants the GIL waits here, in a loop */
    pthread_mutex_t mutex;
    pthread_cond_t switch_cond; /* a thread that was asked to drop it waits here, once */
    pthread_mutex_t switch_mutex;
};

/* The whole structure, as 3.11 has it. */
struct pt_gil {
    unsigned long interval;
    const void *last_holder; /* a thread state */
    int locked;
    struct pt_gil_state state;
};
