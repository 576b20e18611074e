/* In 3.11 the interpreter inlines Python calls only while it has no frame hook, and one hook serves
 * all threads. To let a single thread run without it, the hook is taken out whenever that thread
 * takes the GIL, and put back just before it lets go. The calling thread must hold the GIL. */
#pragma once

#include <stdbool.h>

struct pt_frame_hook {
    void *ours;     /* NULL once it is to stay out */
    void *replaced; /* what stood there before ours */
};

/* From now on the calling thread runs without our hook. `address` is where its interpreter keeps
 * the hook, and `hook` must stay valid. */
void pt_unhooked_thread_begin(void **address, const struct pt_frame_hook *hook);

void pt_unhooked_thread_end(void);
