/* Up to 3.11, the frame hook hands a call over to the thread's profile function when it has used
 * its share of the C stack. That function sees the call and all beneath it, more slowly but with no
 * more stack than the program needs untraced. Other threads and greenlets keep the frame hook. */
#pragma once

#include "agent/cpython/api.h"
#include "agent/hooks/unhooked_thread.h"

/* One call that was handed over, until it returns. */
struct pt_deep_call;

/* Before the frame is evaluated, which the hook must then not record. `hook_address` is where the
 * interpreter keeps `hook`. An exception may be pending, here and at the end. */
struct pt_deep_call *pt_deep_call_begin(PyThreadState *thread, void **hook_address,
                                        const struct pt_frame_hook *hook);
void pt_deep_call_end(struct pt_deep_call *call);

/* Whether the thread is inside such a call. If so, the frame hook only passes frames on. */
bool pt_deep_call_continues(PyThreadState *thread);

/* The thread has switched to another greenlet's stack. */
void pt_deep_calls_switch(uint64_t stack_id);
