/* A listener hears of each entry and exit of one function. A function can have any number of them,
 * and its state holds the number of their list. */
#pragma once

#include "agent/cpython/api.h"
#include "format/trace/event.h"

/* A Python function is being entered, resumed or left. */
struct pt_call {
    PyObject *code;
    enum pt_op op;    /* PT_OP_CALL, PT_OP_RESUME, PT_OP_EXIT or PT_OP_UNWIND */
    void *frame;      /* as in cpython/frame.h, which reads its arguments */
    PyObject *result; /* for PT_OP_EXIT: what it returned or yielded; borrowed */
    const void
        *original_frame; /* if `frame` is a copy, the address that the frame had; else NULL */
    bool is_yield; /* the hook knows that this exit is a suspension, before the frame shows it */
};

/* It may use the C API: the program's exception is saved meanwhile, and one that the listener
 * leaves behind is dropped. What it records lies inside the function's own call. */
typedef void pt_call_listener(const struct pt_call *call);

/* Lists are numbered up to this. The list 0 is empty. */
#define PT_LISTENER_LIST_MAX 0xff

/* The list that also has this listener. It is `list` itself if there is no room for another. */
unsigned pt_listeners_add(unsigned list, pt_call_listener *listener);

/* One listener, that of arguments, is light: it saves errno and the exception itself where needed,
 * and at an exit it does not look into the frame. A function that has no other listener gets this
 * list, and so pays less and has no argument kept alive until its exit. */
#define PT_LISTENER_LIST_LIGHT 1
void pt_listeners_set_light(pt_call_listener *listener);

/* One more listener, that of slow calls, needs only a frame's address at an exit. Any other needs a
 * copy of the frame, which keeps its first arguments alive. That is harmless in the few library
 * functions that sources watch, but not in one that the user chooses. */
void pt_listeners_set_address_only(pt_call_listener *listener);
bool pt_listeners_need_frame_at_exit(unsigned list);

bool pt_listeners_include(unsigned list, pt_call_listener *listener);

/* Calls them in the order in which they were added, or in reverse for an exit. */
void pt_listeners_notify(unsigned list, const struct pt_call *call);
