/* Records work that one thread hands to another: where it is handed on, and where it runs.
 *
 * Both sides know the work by a carrier, an object that passes from one to the other. Only its
 * address is kept. The calling thread holds the GIL. */
#pragma once

#include "agent/cpython/api.h"
#include "format/trace/event.h"

/* Zero-initialized, it is no work. */
struct pt_work {
    uint64_t id;
    uint64_t task; /* that it belongs to, or 0 */
    uint32_t generation;
};

/* Records the hand-off in the innermost frame. It returns no work if the thread is not recording.
 */
struct pt_work pt_work_hand_off(enum pt_work_kind kind);

/* Ties the work to its carrier, in place of whatever had that address before. */
void pt_work_attach(struct pt_work work, const PyObject *carrier);

/* Records that the calling thread begins the carrier's work, if it has any. */
void pt_work_begin(enum pt_work_kind kind, const PyObject *carrier);

/* Records the end of the work of that kind which the calling thread began, if there is any. */
void pt_work_end(enum pt_work_kind kind);

/* Ends all this for the calling thread, because its "threads" are greenlets. Their work would
 * overlap on the one real thread. */
void pt_work_ignore_thread(void);
