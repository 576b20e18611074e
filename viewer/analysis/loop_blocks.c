/* A *step* is a frame in which the loop runs one task step or one callback. In asyncio's loop that
 * is `Handle._run`. uvloop has no Python frames, so there it is any callee of the frame in which
 * tasks begin to run. */
#include "viewer/analysis/loop_blocks.h"

#include "viewer/analysis/live_tasks.h"
#include "viewer/base/memory.h"

#include <string.h>
#include <sys/param.h>

/* How far below a wait its step is looked for. It keeps deep recursion from taking square time. */
#define STEP_SEARCH_DEPTH 512

/* Tells a frame from others that were at its depth. */
struct frame_id {
    uint64_t start_ns;
    uint32_t depth, function;
};

/* The function to blame for `duration_ns` of a caller's time. */
struct suspect {
    uint64_t caller_start_ns, duration_ns;
    uint32_t function;
};

struct step_waits {
    uint64_t step_start_ns;
    uint64_t excused_ns; /* for the GIL or a free core, which are not the step's fault */
    uint64_t wait_ns[PT_WAIT_CAUSE_COUNT]; /* the others */
    uint64_t unmeasured_ns;
};

struct thread_state {
    const struct pt_thread *thread;
    uint64_t tracer_ns; /* how much earlier than measured the replay's times are by now */
    struct pt_live_tasks tasks;
    struct frame_id loop;  /* the frame in which a task last began to run, unless it is asyncio's */
    uint64_t task_step_ns; /* when that was */
    bool task_step_delays; /* other tasks were waiting then */
    struct step_waits waits;  /* of the latest step that had any */
    struct suspect *suspects; /* by depth: the best among the callees of the frame there */
    size_t suspect_count;
};

struct blocks {
    struct pt_sink sink;
    const struct pt_functions *functions;
    struct thread_state state;
    struct pt_keys numbers; /* of the blockers, by function */
    struct pt_loop_blocker *blockers;
    /* Which functions are `Handle._run`; NULL if the trace has none. Partial sinks share it. */
    bool *runs_handle;
};

static bool is_frame(struct frame_id id, const struct pt_frame *frame)
{
    return id.depth == frame->depth && id.start_ns == frame->start_ns &&
           id.function == frame->function;
}

static bool runs_handle(const struct blocks *blocks, const struct pt_frame *frame)
{
    return blocks->runs_handle && blocks->runs_handle[frame->function];
}

static bool is_step(const struct blocks *blocks, const struct pt_frame *frame)
{
    return runs_handle(blocks, frame) ||
           (blocks->state.loop.depth && is_frame(blocks->state.loop, frame - 1));
}

/* The step that the frame is in, or NULL. */
static const struct pt_frame *find_step(const struct blocks *blocks, const struct pt_frame *frame)
{
    if (!blocks->runs_handle && !blocks->state.loop.depth)
        return NULL;
    for (size_t i = 0; i < STEP_SEARCH_DEPTH && frame->depth; i++, frame--)
        if (is_step(blocks, frame))
            return frame;
    return NULL;
}

static void note_wait(struct blocks *blocks, const struct pt_frame *frame,
                      const struct pt_wait *wait)
{
    struct thread_state *state = &blocks->state;
    const struct pt_frame *step = find_step(blocks, frame);
    if (!step || wait->cause >= PT_WAIT_CAUSE_COUNT)
        return;
    if (state->waits.step_start_ns != step->start_ns)
        state->waits = (struct step_waits){step->start_ns};
    if (wait->cause == PT_WAIT_GIL || pt_is_wait_for_core(wait->cause, wait->target))
        state->waits.excused_ns += wait->off_cpu_ns;
    else if (pt_is_unmeasured(wait->cause, wait->target))
        state->waits.unmeasured_ns += wait->off_cpu_ns;
    else
        state->waits.wait_ns[wait->cause] += wait->off_cpu_ns;
}

static void note_task(struct blocks *blocks, const struct pt_frame *frame,
                      const struct pt_event *event)
{
    struct thread_state *state = &blocks->state;
    bool begins_step = event->type == PT_EVENT_TASK_RUN && event->task.id && !state->tasks.running;
    pt_live_tasks_note(&state->tasks, event);
    if (!begins_step)
        return;
    state->task_step_ns = event->time_ns;
    state->task_step_delays = pt_live_tasks_are_waiting(&state->tasks);
    if (!is_frame(state->loop, frame) && !find_step(blocks, frame))
        state->loop = (struct frame_id){frame->start_ns, frame->depth, frame->function};
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct blocks *blocks = (struct blocks *)sink;
    if (event->type == PT_EVENT_WAIT)
        note_wait(blocks, frame, &event->wait);
    else if (event->type == PT_EVENT_TRACER_PAUSE)
        blocks->state.tracer_ns += event->pause.duration_ns;
    else if (pt_event_is_about_task(event))
        note_task(blocks, frame, event);
}

/* A function of a higher rank is blamed in preference to one that it calls, or that calls it. */
static unsigned rank_of(const struct blocks *blocks, uint32_t index)
{
    const struct pt_function *function = &blocks->functions->items[index];
    if (function->kind == PT_KIND_IMPORT)
        return 5;
    if (function->kind != PT_KIND_PYTHON || !strcmp(function->module, "asyncio.events"))
        return 1;
    return function->group == PT_GROUP_APP ? 4 : function->group == PT_GROUP_PACKAGES ? 3 : 2;
}

/* The innermost function of the highest rank among those that hold half of the frame's time. */
static uint32_t blame(const struct blocks *blocks, const struct pt_frame *frame,
                      uint64_t duration_ns)
{
    if (frame->depth >= blocks->state.suspect_count)
        return frame->function;
    struct suspect callee = blocks->state.suspects[frame->depth];
    unsigned own_rank = rank_of(blocks, frame->function);
    bool blames_callee = callee.caller_start_ns == frame->start_ns &&
                         callee.duration_ns >= duration_ns / 2 &&
                         rank_of(blocks, callee.function) >= own_rank;
    return blames_callee ? callee.function : frame->function;
}

static void tell_caller(struct thread_state *state, const struct pt_frame *caller,
                        uint32_t function, uint64_t duration_ns)
{
    while (state->suspect_count <= caller->depth)
        PT_APPEND(state->suspects, state->suspect_count) = (struct suspect){0};
    struct suspect *best = &state->suspects[caller->depth];
    bool is_current = best->caller_start_ns == caller->start_ns;
    if (is_current && best->function == function)
        best->duration_ns += duration_ns;
    else if (!is_current || duration_ns > best->duration_ns)
        *best = (struct suspect){caller->start_ns, duration_ns, function};
}

static void add_blocks(struct blocks *blocks, const struct pt_loop_blocker *more)
{
    size_t count = blocks->numbers.count;
    uint32_t function = (uint32_t)(more->function - blocks->functions->items);
    uint32_t number = pt_keys_add(&blocks->numbers, &function, sizeof function);
    if (number == count)
        PT_APPEND(blocks->blockers, count) = (struct pt_loop_blocker){more->function};
    struct pt_loop_blocker *blocker = &blocks->blockers[number];
    blocker->count += more->count;
    blocker->total_ns += more->total_ns;
    blocker->unmeasured_ns += more->unmeasured_ns;
    for (size_t i = 0; i < PT_WAIT_CAUSE_COUNT; i++)
        blocker->wait_ns[i] += more->wait_ns[i];
    if (more->max_ns > blocker->max_ns) {
        blocker->max_ns = more->max_ns;
        blocker->longest = more->longest;
    }
}

static bool delays_others(const struct blocks *blocks, const struct pt_frame *step)
{
    const struct thread_state *state = &blocks->state;
    bool ran_task = state->tasks.running || state->task_step_ns > step->start_ns;
    if (ran_task)
        return state->task_step_delays;
    /* With no task alive, uvloop may have returned, and its caller be doing something else. */
    return runs_handle(blocks, step) || pt_live_tasks_are_waiting(&state->tasks);
}

static void end_step(struct blocks *blocks, const struct pt_frame *step, uint64_t end_ns,
                     const struct pt_function *culprit)
{
    const struct thread_state *state = &blocks->state;
    struct step_waits waits =
        state->waits.step_start_ns == step->start_ns ? state->waits : (struct step_waits){0};
    uint64_t duration_ns = end_ns - step->start_ns;
    duration_ns -= MIN(waits.excused_ns, duration_ns);
    /* A step that imports a module is the program starting up. */
    if (duration_ns < PT_LOOP_BLOCK_NS || culprit->kind == PT_KIND_IMPORT ||
        !delays_others(blocks, step))
        return;
    struct pt_loop_blocker block = {
        .function = culprit,
        .count = 1,
        .total_ns = duration_ns,
        .max_ns = duration_ns,
        .unmeasured_ns = waits.unmeasured_ns,
        .longest = {state->thread, step->start_ns + state->tracer_ns, end_ns + state->tracer_ns},
    };
    memcpy(block.wait_ns, waits.wait_ns, sizeof block.wait_ns);
    add_blocks(blocks, &block);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct blocks *blocks = (struct blocks *)sink;
    uint64_t duration_ns = end_ns - frame->start_ns;
    if (duration_ns < PT_OBSERVED_FRAME_NS)
        return;
    uint32_t culprit = blame(blocks, frame, duration_ns);
    tell_caller(&blocks->state, frame - 1, culprit, duration_ns);
    if (duration_ns >= PT_LOOP_BLOCK_NS && is_step(blocks, frame))
        end_step(blocks, frame, end_ns, &blocks->functions->items[culprit]);
}

static void release_state(struct thread_state *state)
{
    pt_live_tasks_release(&state->tasks);
    free(state->suspects);
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct blocks *blocks = (struct blocks *)sink;
    release_state(&blocks->state);
    blocks->state = (struct thread_state){thread};
}

static struct blocks *new_blocks(const struct pt_functions *functions)
{
    struct blocks *blocks = pt_alloc(1, sizeof *blocks);
    blocks->sink =
        (struct pt_sink){.begin_thread = on_begin_thread, .leave = on_leave, .event = on_event};
    blocks->functions = functions;
    return blocks;
}

static struct pt_sink *new_partial(const struct pt_sink *sink)
{
    const struct blocks *blocks = (const struct blocks *)sink;
    struct blocks *partial = new_blocks(blocks->functions);
    partial->runs_handle = blocks->runs_handle;
    return &partial->sink;
}

static size_t finish_partial(struct pt_sink *sink)
{
    return ((struct blocks *)sink)->numbers.count * sizeof(struct pt_loop_blocker);
}

static void merge(struct pt_sink *sink, struct pt_sink *partial_sink)
{
    const struct blocks *partial = (struct blocks *)partial_sink;
    for (size_t i = 0; i < partial->numbers.count; i++)
        add_blocks((struct blocks *)sink, &partial->blockers[i]);
}

static void free_partial(struct pt_sink *sink)
{
    struct blocks *blocks = (struct blocks *)sink;
    release_state(&blocks->state);
    pt_keys_release(&blocks->numbers);
    free(blocks->blockers);
    free(blocks);
}

static const struct pt_reducer reducer = {new_partial, finish_partial, merge, free_partial};

struct pt_sink *pt_loop_blocks_new(const struct pt_functions *functions)
{
    struct blocks *blocks = new_blocks(functions);
    blocks->sink.reducer = &reducer;
    for (size_t i = 0; i < functions->count; i++) {
        if (!pt_function_is(&functions->items[i], "asyncio.events", "_run"))
            continue;
        if (!blocks->runs_handle)
            blocks->runs_handle = pt_alloc(functions->count, sizeof *blocks->runs_handle);
        blocks->runs_handle[i] = true;
    }
    return &blocks->sink;
}

void pt_loop_blocks_free(struct pt_sink *sink)
{
    free(((struct blocks *)sink)->runs_handle);
    free_partial(sink);
}

const struct pt_loop_blocker *pt_loop_blocks_worst(const struct pt_sink *sink)
{
    const struct blocks *blocks = (const struct blocks *)sink;
    const struct pt_loop_blocker *worst = NULL;
    for (size_t i = 0; i < blocks->numbers.count; i++)
        if (!worst || blocks->blockers[i].total_ns > worst->total_ns)
            worst = &blocks->blockers[i];
    return worst;
}
