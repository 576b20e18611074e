/* asyncio's own loop and trio's show each turn as a call. Those of uvloop and gevent are compiled,
 * so their turns are inferred: a loop runs a task or a greenlet at most once in a turn. */
#include "viewer/analysis/call_tree/readiness.h"

#include "viewer/analysis/call_tree/window.h"
#include "viewer/base/memory.h"

#include <sys/param.h>

/* After the turn in which a result arrives, one turn notices it, one may pass it through a wrapper
 * such as `wait_for`, and one resumes the call. */
#define TURNS_TO_RESUME 3
/* An inferred turn may be noticed only in the middle of the real one, so one more is needed. */
#define TURNS_KEPT (TURNS_TO_RESUME + 2)

enum role {
    ROLE_NONE,
    ROLE_TURN,
    ROLE_HUB, /* gevent's loop, which has a greenlet of its own */
};

struct turns {
    uint64_t starts_ns[TURNS_KEPT]; /* the latest first */
};

struct watcher {
    struct pt_sink sink;
    uint8_t *roles; /* by function */
    struct pt_suspension *next, *end;
    uint64_t idle_until_ns;
    uint64_t busy_from_ns, busy_to_ns; /* the turns just before that idle poll */
    struct turns seen, inferred;
    struct pt_keys runners; /* the tasks and greenlets that have had their step in this turn */
    bool has_loop, shows_turns, is_in_task;
    struct {
        uint64_t id, since_ns;
        bool is_hub;
    } greenlet;
};

/* The earliest time at which a call that is resumed now can have been ready. */
static uint64_t busy_since(const struct watcher *watcher)
{
    uint64_t turn_ns = watcher->shows_turns ? watcher->seen.starts_ns[TURNS_TO_RESUME]
                                            : watcher->inferred.starts_ns[TURNS_TO_RESUME + 1];
    return MAX(turn_ns, watcher->idle_until_ns);
}

/* Decides for the suspensions that ended before `time_ns`. */
static void settle(struct watcher *watcher, uint64_t time_ns)
{
    for (; watcher->next < watcher->end && watcher->next->to_ns < time_ns; watcher->next++) {
        struct pt_suspension *suspension = watcher->next;
        uint64_t ready_ns = MIN(MAX(suspension->ready_ns, busy_since(watcher)), suspension->to_ns);
        uint64_t delay_from_ns = MAX(suspension->from_ns, watcher->busy_from_ns);
        if (suspension->is_start)
            continue;
        suspension->ready_ns = watcher->has_loop ? ready_ns : PT_READY_UNKNOWN;
        if (suspension->is_timer && !watcher->shows_turns &&
            suspension->ready_ns == watcher->idle_until_ns && delay_from_ns < watcher->busy_to_ns) {
            suspension->delay_from_ns = delay_from_ns;
            suspension->delay_to_ns = watcher->busy_to_ns;
        }
    }
}

static void begin_turn(struct watcher *watcher, struct turns *turns, uint64_t time_ns)
{
    settle(watcher, time_ns);
    memmove(turns->starts_ns + 1, turns->starts_ns, (TURNS_KEPT - 1) * sizeof *turns->starts_ns);
    turns->starts_ns[0] = time_ns;
}

static void note_step(struct watcher *watcher, uint64_t runner, uint64_t time_ns)
{
    if (watcher->shows_turns || pt_keys_claim(&watcher->runners, &runner, sizeof runner))
        return;
    begin_turn(watcher, &watcher->inferred, time_ns);
    pt_keys_release(&watcher->runners);
    watcher->runners = (struct pt_keys){0};
    pt_keys_add(&watcher->runners, &runner, sizeof runner);
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct watcher *watcher = (struct watcher *)sink;
    if (watcher->roles[frame->function] == ROLE_TURN) {
        begin_turn(watcher, &watcher->seen, frame->start_ns);
        watcher->has_loop = watcher->shows_turns = true;
    } else if (watcher->roles[frame->function] == ROLE_HUB) {
        watcher->has_loop = watcher->greenlet.is_hub = true;
    }
}

static bool is_idle_poll(const struct pt_wait *wait)
{
    return wait->is_idle && wait->off_cpu_ns &&
           (wait->cause == PT_WAIT_POLL || wait->cause == PT_WAIT_SOCKET ||
            wait->cause == PT_WAIT_FILE);
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct watcher *watcher = (struct watcher *)sink;
    if (event->type == PT_EVENT_WAIT && is_idle_poll(&event->wait)) {
        settle(watcher, event->time_ns);
        watcher->busy_from_ns = busy_since(watcher);
        watcher->busy_to_ns = event->time_ns - event->wait.duration_ns;
        watcher->idle_until_ns = event->time_ns;
    } else if (event->type == PT_EVENT_TASK_CREATE && !watcher->shows_turns) {
        pt_keys_add(&watcher->runners, &event->task.id, sizeof event->task.id);
    } else if (event->type == PT_EVENT_TASK_RUN) {
        if (event->task.id && !watcher->is_in_task)
            note_step(watcher, event->task.id, event->time_ns);
        watcher->is_in_task = event->task.id;
        watcher->has_loop = true;
    } else if (event->type == PT_EVENT_SWITCH) {
        /* Whether a greenlet is the hub is known only once its frames have been opened. */
        if (watcher->greenlet.since_ns && !watcher->greenlet.is_hub && !watcher->is_in_task)
            note_step(watcher, watcher->greenlet.id, watcher->greenlet.since_ns);
        watcher->greenlet.id = event->stack_id;
        watcher->greenlet.since_ns = event->time_ns;
        watcher->greenlet.is_hub = false;
    }
}

static enum role role_of(const struct pt_function *function)
{
    if (pt_function_is(function, "asyncio.base_events", "_run_once") ||
        pt_function_is(function, "trio._core._io_epoll", "get_events"))
        return ROLE_TURN;
    return pt_function_is(function, "gevent.hub", "run") ? ROLE_HUB : ROLE_NONE;
}

void pt_readiness_find(const struct pt_input *input, struct pt_suspension *suspensions,
                       size_t count)
{
    const struct pt_functions *functions = &input->trace->functions;
    const struct pt_thread *thread = suspensions[0].thread;
    struct watcher watcher = {
        .sink = {.enter = on_enter, .leave = pt_sink_ignore_leave, .event = on_event},
        .roles = pt_alloc(functions->count, sizeof *watcher.roles),
        .next = suspensions,
        .end = suspensions + count,
    };
    uint64_t from_ns = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        from_ns = MIN(from_ns, suspensions[i].from_ns);
    for (size_t i = 0; i < functions->count; i++)
        watcher.roles[i] = (uint8_t)role_of(&functions->items[i]);
    /* Without waits, an idle loop can't be told from a busy one. */
    if (thread->process->records_waits)
        pt_replay_thread_window(input, thread, from_ns, suspensions[count - 1].to_ns,
                                &watcher.sink);
    settle(&watcher, UINT64_MAX);
    pt_keys_release(&watcher.runners);
    free(watcher.roles);
}
