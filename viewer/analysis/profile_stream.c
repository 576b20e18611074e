#include "viewer/analysis/profile_stream.h"

#include "viewer/analysis/tally.h"
#include "viewer/analysis/task_profile.h"
#include "viewer/base/memory.h"

struct builder {
    struct pt_sink sink;
    uint32_t *touched; /* the functions that the current group has run */
    size_t touched_count;
    const struct pt_function *functions;
    enum pt_grouping grouping;
    struct pt_profile group;
    pt_profile_visitor *visit;
    void *context;
    bool stopped;
    struct pt_tally tallies[]; /* by function */
};

static __attribute__((noinline)) void leave_unusual(struct builder *builder, struct pt_frame *frame,
                                                    uint64_t end_ns, enum pt_ending ending)
{
    const struct pt_function *function = &builder->functions[frame->function];
    struct pt_tally *tally = &builder->tallies[frame->function];
    if (!pt_tally_stretches(tally))
        builder->touched[builder->touched_count++] = frame->function;
    pt_tally_add(tally, frame, end_ns, ending);
    pt_thread_times_add(&builder->group.threads[builder->group.thread_count - 1], function, frame,
                        end_ns);
    if (function->kind == PT_KIND_GIL)
        tally->usual_size =
            0; /* every wait must take this path, to be added to its thread's times */
}

PT_ALWAYS_INLINE void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                               enum pt_ending ending)
{
    struct builder *builder = (struct builder *)sink;
    if (PT_UNLIKELY(frame->depth == 1 ||
                    !pt_tally_add_usual(&builder->tallies[frame->function], frame, end_ns, ending)))
        leave_unusual(builder, frame, end_ns, ending);
}

static void follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    pt_follow(calls, chunk, start_ns, NULL, on_leave);
}

static void finish_group(struct builder *builder)
{
    for (size_t i = 0; i < builder->touched_count; i++)
        pt_tally_finish(&builder->tallies[builder->touched[i]],
                        &builder->functions[builder->touched[i]], &builder->group);
    builder->touched_count = 0;
    if (builder->group.thread && !builder->stopped)
        builder->stopped = !builder->visit(builder->context, &builder->group);
    pt_profile_release(&builder->group);
}

static bool in_one_group(enum pt_grouping grouping, const struct pt_thread *a,
                         const struct pt_thread *b)
{
    return grouping == PT_BY_RUN || (grouping == PT_BY_PROCESS && a->process == b->process) ||
           (grouping == PT_BY_RANK && a->process->identity->rank == b->process->identity->rank);
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct builder *builder = (struct builder *)sink;
    struct pt_profile *group = &builder->group;
    if (!group->thread || !in_one_group(builder->grouping, group->thread, thread)) {
        finish_group(builder);
        group->thread = thread;
    }
    PT_APPEND(group->threads, group->thread_count) = (struct pt_thread_times){thread};
}

static bool has_failed(struct pt_sink *sink)
{
    return ((struct builder *)sink)->stopped;
}

void pt_profile_stream(struct pt_input *input, enum pt_grouping grouping, pt_profile_visitor *visit,
                       void *context)
{
    if (grouping == PT_BY_TASK) {
        pt_task_profile_stream(input, visit, context);
        return;
    }
    const struct pt_functions *functions = &input->trace->functions;
    struct builder *builder =
        pt_alloc(1, sizeof *builder + functions->count * sizeof *builder->tallies);
    *builder = (struct builder){
        .sink = {.begin_thread = on_begin_thread,
                 .leave = on_leave,
                 .has_failed = has_failed,
                 .follow = follow},
        .touched = pt_alloc(functions->count, sizeof *builder->touched),
        .functions = functions->items,
        .grouping = grouping,
        .visit = visit,
        .context = context,
    };
    pt_replay_with(input, &builder->sink, PT_REPLAY_FOR_TOTALS);
    finish_group(builder);
    free(builder->touched);
    free(builder);
}
