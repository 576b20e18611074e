/* The `data` of an inherited frame is its current line plus one, or 0 before its first. */
#include "viewer/replay/inheritance.h"

#include "viewer/base/memory.h"
#include "viewer/replay/calls.h"
#include "viewer/replay/stage.h"

struct stage {
    struct pt_stage base;
    uint32_t *inherited; /* their functions, outermost first */
    size_t inherited_count;
    bool is_learning;        /* only inherited frames have come so far */
    uint32_t open_inherited; /* the frames up to this depth are inherited ones */
    struct pt_frame *frames; /* as the next sink sees them */
    size_t depth, capacity;
    uint32_t *open_counts;
};

bool pt_inheritance_applies(const struct pt_thread *thread)
{
    const struct pt_image_thread *recorded = thread->recorded;
    return thread->process->shares_inherited_frames &&
           recorded->tid == thread->process->identity->pid && !recorded->chunks[0].sequence;
}

PT_ALWAYS_INLINE void push(struct stage *stage, const struct pt_frame *original,
                           enum pt_beginning beginning, uint64_t time_ns, uint64_t cost_ns)
{
    if (PT_UNLIKELY(stage->depth + 1 == stage->capacity)) {
        stage->capacity *= 2;
        stage->frames = pt_resize(stage->frames, stage->capacity, sizeof *stage->frames);
    }
    struct pt_frame *caller = &stage->frames[stage->depth++];
    caller->subcalls += beginning != PT_BEGAN_OPEN;
    struct pt_frame *frame = pt_follow_push(stage->open_counts, caller, original->function,
                                            beginning, time_ns, cost_ns, original->origin);
    frame->instance = original->instance;
    if (stage->base.next->enter)
        stage->base.next->enter(stage->base.next, frame);
}

PT_ALWAYS_INLINE void pop(struct stage *stage, uint64_t time_ns, uint64_t cost_ns,
                          enum pt_ending ending)
{
    struct pt_frame *frame = &stage->frames[stage->depth--];
    pt_follow_pop(stage->open_counts, frame, time_ns, cost_ns);
    stage->base.next->leave(stage->base.next, frame, time_ns, ending);
}

static void show_inherited(struct stage *stage, const struct pt_frame *frame, uint64_t time_ns,
                           uint64_t cost_ns)
{
    push(stage, frame, PT_BEGAN_OPEN, time_ns, cost_ns);
    if (frame->data && stage->base.next->event)
        stage->base.next->event(
            stage->base.next, &stage->frames[1],
            &(struct pt_event){time_ns, PT_EVENT_LINE, .cost_ns = cost_ns,
                               .line = {(uint32_t)frame->data - 1, .continues = true}});
}

/* After a switch, a pause or a gap, the inherited frames are opened again. They are recognized
 * by their depths and functions. */
static bool is_inherited(struct stage *stage, const struct pt_frame *frame)
{
    stage->is_learning &= frame->beginning == PT_BEGAN_OPEN;
    if (stage->is_learning)
        PT_APPEND(stage->inherited, stage->inherited_count) = frame->function;
    return frame->beginning == PT_BEGAN_OPEN && frame->depth <= stage->inherited_count &&
           stage->inherited[frame->depth - 1] == frame->function;
}

static void enter_above_inherited(struct stage *stage, struct pt_frame *frame)
{
    if (stage->open_inherited) {
        stage->frames[1].subcalls += frame->beginning != PT_BEGAN_OPEN;
        pop(stage, frame->start_ns, frame->start_cost_ns, PT_ENDED_SUSPENDED);
    }
    frame->data = 0;
    stage->open_inherited += is_inherited(stage, frame);
    push(stage, frame, frame->beginning, frame->start_ns, frame->start_cost_ns);
}

PT_ALWAYS_INLINE void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct stage *stage = (struct stage *)sink;
    if (PT_UNLIKELY(frame->depth == stage->open_inherited + 1))
        enter_above_inherited(stage, frame);
    else
        push(stage, frame, frame->beginning, frame->start_ns, frame->start_cost_ns);
}

static void leave_outermost(struct stage *stage, const struct pt_frame *frame, uint64_t end_ns,
                            enum pt_ending ending)
{
    stage->is_learning = false;
    if (frame->depth == stage->open_inherited) {
        stage->open_inherited--;
        if (ending <= PT_ENDED_UNWIND)
            stage->inherited_count = stage->open_inherited;
        /* Only the parent's trace can tell whether the inherited call finished. */
        if (ending == PT_ENDED_UNFINISHED)
            ending = PT_ENDED_CLIPPED;
    }
    pop(stage, end_ns, frame->end_cost_ns, ending);
    if (stage->open_inherited)
        show_inherited(stage, frame - 1, end_ns, frame->end_cost_ns);
}

PT_ALWAYS_INLINE void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                               enum pt_ending ending)
{
    struct stage *stage = (struct stage *)sink;
    stage->frames[stage->depth].instance = frame->instance;
    if (PT_UNLIKELY(stage->depth == 1))
        leave_outermost(stage, frame, end_ns, ending);
    else
        pop(stage, end_ns, frame->end_cost_ns, ending);
}

static void follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    pt_follow(calls, chunk, start_ns, on_enter, on_leave);
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct stage *stage = (struct stage *)sink;
    if (event->type == PT_EVENT_LINE)
        frame->data = event->line.number + 1;
    else if (event->type == PT_EVENT_SWITCH)
        stage->is_learning = false;
    if (stage->base.next->event)
        stage->base.next->event(stage->base.next, &stage->frames[stage->depth], event);
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct stage *stage = (struct stage *)sink;
    stage->frames[0] = (struct pt_frame){0};
    stage->inherited_count = 0;
    stage->is_learning = true;
    if (stage->base.next->begin_thread)
        stage->base.next->begin_thread(stage->base.next, thread);
}

struct pt_sink *pt_inheritance_new(size_t function_count, struct pt_sink *next)
{
    struct stage *stage = pt_alloc(1, sizeof *stage);
    *stage = (struct stage){
        .base.sink = {on_begin_thread, on_enter, on_leave, on_event, pt_stage_end_thread,
                      pt_stage_has_failed, follow},
        .base.next = next,
        .frames = pt_alloc(1, sizeof *stage->frames),
        .capacity = 1,
        .open_counts = pt_alloc(function_count, sizeof *stage->open_counts),
    };
    stage->base.sink.abandon = pt_stage_abandon;
    return &stage->base.sink;
}

void pt_inheritance_free(struct pt_sink *sink)
{
    struct stage *stage = (struct stage *)sink;
    free(stage->inherited);
    free(stage->frames);
    free(stage->open_counts);
    free(stage);
}
