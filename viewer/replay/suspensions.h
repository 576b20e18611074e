/* Follows calls across their suspensions, by the rules in docs/format.md: a coroutine by its marks,
 * a span with the coroutine that has it open, and a greenlet's frames from one switch to the next.
 * calls.c reports each frame that it pushes or pops the slow way, and this sets frame->instance. */
#pragma once

#include "viewer/replay/instances.h"

/* A mark, which describes the next entry or exit. */
struct pt_suspension_mark {
    uint64_t key;
    uint8_t type; /* PT_EVENT_SUSPENDS, PT_EVENT_RESUMES, or 0 for none */
    bool is_at_yield;
};

/* Set `functions` and `from_ns`, and `takes_out_pauses` if the times lack the tracer's pauses. */
struct pt_suspensions {
    const struct pt_functions *functions;
    uint64_t from_ns; /* the start of the window */
    bool takes_out_pauses;
    struct pt_instances instances;
    struct pt_suspension_mark mark;
    uint64_t task_id, stack_id;
    /* The calls that were suspended with the current exit or switch so far, outermost first. */
    struct pt_followed *companions, *companion_spans;
    /* The calls and spans of the current greenlet that have not been opened again yet. */
    struct pt_followed *unopened, *unopened_spans;
    /* The coroutine that was suspended last, and the frame that may be awaiting it. */
    struct {
        const struct pt_instance *instance;
        uint64_t awaiter_start_ns, awaiter_subcalls;
        uint32_t awaiter_depth;
    } last;
    uint64_t taken_out_ns;         /* the thread's pauses so far */
    struct pt_pause_stamp *stamps; /* by depth */
    size_t stamp_count;
    bool process_has_exited; /* set after the thread's last event, if the process ended cleanly */
};

/* Whether the next entry must be reported, because it may continue a call. */
static inline bool pt_suspensions_expect_entry(const struct pt_suspensions *suspensions,
                                               const struct pt_frame *top)
{
    return suspensions->mark.type ||
           (top->instance && ((const struct pt_followed *)top->instance)->above);
}

void pt_suspensions_begin_thread(struct pt_suspensions *suspensions);

/* Notes a pause of the tracer, while `top` is the innermost frame. */
void pt_suspensions_note_pause(struct pt_suspensions *suspensions, const struct pt_frame *top,
                               uint64_t duration_ns);

/* Notes that another task runs, or none. The sink hears what the one before it awaits. */
void pt_suspensions_run_task(struct pt_suspensions *suspensions, struct pt_sink *sink,
                             struct pt_frame *top, const struct pt_event *run);

/* Comes before the sink's `enter`. */
void pt_suspensions_enter(struct pt_suspensions *suspensions, struct pt_sink *sink,
                          struct pt_frame *frame);

/* Why a frame is popped. */
enum pt_popped {
    PT_POPPED_ITSELF,    /* by its own exit */
    PT_POPPED_ABOVE,     /* by the exit of a frame below it */
    PT_POPPED_BY_SWITCH, /* to another greenlet */
    PT_POPPED_UNSEEN,    /* the trace does not show how it goes on */
};

/* Calls the sink's `leave`, and keeps the frame's call if it is only suspended. */
void pt_suspensions_leave(struct pt_suspensions *suspensions, struct pt_sink *sink,
                          struct pt_frame *frame, uint64_t end_ns, enum pt_ending ending,
                          enum pt_popped popped);

/* Comes after the frames have been popped for a switch to another greenlet. */
void pt_suspensions_switch(struct pt_suspensions *suspensions, struct pt_sink *sink,
                           uint64_t stack_id, uint64_t time_ns);

/* Stops following every suspended call, and tells the sink. */
void pt_suspensions_abandon_all(struct pt_suspensions *suspensions, struct pt_sink *sink,
                                uint64_t time_ns, enum pt_ending ending);

void pt_suspensions_release(struct pt_suspensions *suspensions);
