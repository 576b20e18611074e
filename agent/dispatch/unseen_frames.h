/* Up to 3.11 the frame hook never sees the exit of a frame that began before a late start, so such
 * a frame must stay out of the trace. This module remembers the frames that each stack has when it
 * is first seen. A later frame of the same code at the same address is mistaken for one of them.
 * Every function here needs the GIL. */
#pragma once

#include "agent/cpython/api.h"

bool pt_unseen_frames_are_tracked(void);

/* As a recording begins. They need tracking only if it starts late, under the frame hook. */
void pt_unseen_frames_reset(bool tracks);

/* Before the running thread's frames are recorded. */
void pt_unseen_frames_meet_thread(void);

/* The same after a switch between two of its stacks, only if they are tracked. */
void pt_unseen_frames_meet_stack(uint64_t origin_id, uint64_t target_id);

/* Takes the object of a running frame. */
bool pt_unseen_frames_include(PyObject *frame);
