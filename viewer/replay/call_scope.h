/* What `--call ID` selects: one call, and the work that it handed on to other tasks and threads.
 *
 * A scope is a list of pieces. Piece 0 is the call itself. Each of the others is a task, a job for
 * a pool's worker or a thread, and was handed on by a piece that comes before it in the list.
 * pt_reading_open finds the scope, stores it in `selection.scope`, and narrows the selection's
 * window to it. The scope does not change afterwards, and its times are as measured.
 *
 * A replay under a scope gives its sink only the frames of the pieces. Each piece's own outermost
 * frames have depth 1, unless they ran above a frame of another piece, as an eager task does; then
 * they stay where they were. An exception that is thrown into a suspended call resumes the
 * innermost coroutine first, so that may have depth 1 too. To tell the pieces apart, a sink can ask
 * for these events:
 *
 *   PT_EVENT_PIECE        comes before each frame of depth 1, and `event->piece` is that frame's
 *                         piece. Only a sink that has this bit in its `event_types` gets it.
 *   PT_EVENT_TASK_CREATE  come in the frame that hands a piece on. pt_call_scope_find tells which
 *   PT_EVENT_HAND_OFF     piece that is.
 *
 * Threads are still replayed one after another, so a piece may come before the frame that handed
 * it on. */
#pragma once

#include "viewer/base/keys.h"
#include "viewer/replay/sink.h"

#define PT_NO_PIECE PT_NO_KEY

enum pt_piece_kind {
    PT_PIECE_CALL,
    PT_PIECE_TASK,
    PT_PIECE_JOB, /* it waited in a queue for a worker, from `handed_ns` to `began_ns` */
    PT_PIECE_THREAD,
};

struct pt_piece {
    enum pt_piece_kind kind;
    uint32_t parent;   /* the piece that handed it on; PT_NO_PIECE for the call */
    uint32_t function; /* the call's own, or that of the frame that handed it on */
    uint64_t id;       /* the call's origin, or the id of the task or of the work */
    uint64_t task;     /* the task that it is or belongs to, or 0 */
    char *task_name;   /* NULL if it is not known */
    const struct pt_thread
        *thread; /* where it ran; NULL if it never began, and then it takes no time */
    uint64_t handed_ns, began_ns; /* for the call, both are its first entry */
    uint64_t ended_ns;            /* the process's end, if `has_ended` is false */
    bool has_ended;
};

/* The time in which a thread has anything of the scope, including both ends. */
struct pt_scope_range {
    const struct pt_thread *thread;
    uint64_t from_ns, to_ns;
};

struct pt_call_scope {
    struct pt_piece *pieces;
    size_t piece_count;
    struct pt_keys keys;           /* numbered like the pieces */
    struct pt_scope_range *ranges; /* one for each thread of the call's process */
    uint64_t start_ns, end_ns;     /* the window that holds every piece, without its end */
    uint64_t call_job;             /* the id of the job that the call itself runs in, or 0 */
    bool has_awaits;               /* some of its calls were suspended */
    bool is_detached; /* the call is a span that left its stack before it ended: see detached.h */
};

/* The piece that an event about a task or about handed work refers to, or PT_NO_PIECE. */
uint32_t pt_call_scope_find(const struct pt_call_scope *scope, const struct pt_event *event);

/* Adds a piece, unless the scope has it already. */
void pt_call_scope_add(struct pt_call_scope *scope, struct pt_piece piece);

/* NULL if the thread has nothing of the scope. */
const struct pt_scope_range *pt_call_scope_range(const struct pt_call_scope *scope,
                                                 const struct pt_thread *thread);

void pt_call_scope_free(struct pt_call_scope *scope);
