/* A stage that keeps a forked child from adding its whole life to the frames that it inherited.
 *
 * Those frames are calls that the parent made, and the parent's stretches have their time already.
 * Here the child's own calls become outermost ones, as a new thread's are. An inherited frame is
 * shown only while it is the innermost, so it gains just the time that the child spent in its own
 * code. The stage keeps every promise of sink.h. */
#pragma once

#include "viewer/replay/sink.h"

/* Whether the thread should pass through the stage. It must then be given its first chunk, whose
 * first frames are the inherited ones. */
bool pt_inheritance_applies(const struct pt_thread *thread);

/* `next` must outlast the stage. */
struct pt_sink *pt_inheritance_new(size_t function_count, struct pt_sink *next);
void pt_inheritance_free(struct pt_sink *sink);
