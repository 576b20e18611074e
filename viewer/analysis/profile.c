#include "viewer/analysis/profile.h"

#include "viewer/analysis/histogram.h"
#include "viewer/base/memory.h"
#include "viewer/replay/follow.h"

#include <sys/param.h>

/* One function in the current group. */
struct tally {
    uint64_t entries[PT_BEGAN_OPEN + 1]; /* by enum pt_beginning */
    uint64_t subcalls, total_ns, self_ns;
    uint64_t sum_ns, min_ns, max_ns, self_min_ns, self_max_ns;
    struct pt_histogram histogram;
    bool has_whole; /* if not, the figures are of partial stretches */

    uint64_t partials, unfinished;
};

struct builder {
    struct pt_sink sink;
    struct tally *tallies; /* by function */
    uint32_t *touched;     /* the functions that the current group has run */
    size_t touched_count;
    const struct pt_functions *functions;
    enum pt_grouping grouping;
    const struct pt_thread *group;
    struct pt_profile profile;
};

static uint64_t stretch_count(const struct tally *tally)
{
    return tally->entries[PT_BEGAN_CALL] + tally->entries[PT_BEGAN_RESUME] +
           tally->entries[PT_BEGAN_OPEN];
}

static inline void add_totals(struct tally *tally, const struct pt_frame *frame, uint64_t end_ns)
{
    tally->entries[frame->beginning]++;
    tally->subcalls += frame->subcalls;
    if (PT_LIKELY(frame->outermost))
        tally->total_ns += end_ns - frame->start_ns;
    tally->self_ns += pt_frame_self_ns(frame, end_ns);
}

static inline void add_sample(struct tally *tally, uint64_t duration_ns, uint64_t self_ns)
{
    tally->sum_ns += duration_ns;
    if (PT_UNLIKELY(duration_ns < tally->min_ns))
        tally->min_ns = duration_ns;
    if (PT_UNLIKELY(duration_ns > tally->max_ns))
        tally->max_ns = duration_ns;
    if (PT_UNLIKELY(self_ns < tally->self_min_ns))
        tally->self_min_ns = self_ns;
    if (PT_UNLIKELY(self_ns > tally->self_max_ns))
        tally->self_max_ns = self_ns;
    pt_histogram_add(&tally->histogram, duration_ns);
}

static void forget_samples(struct tally *tally)
{
    tally->sum_ns = tally->max_ns = tally->self_max_ns = 0;
    tally->min_ns = tally->self_min_ns = UINT64_MAX;
    pt_histogram_release(&tally->histogram);
}

static inline bool is_whole(const struct pt_frame *frame, enum pt_ending ending)
{
    return frame->beginning != PT_BEGAN_OPEN && ending <= PT_ENDED_UNWIND;
}

/* A partial stretch, or the function's first whole one. */
static __attribute__((noinline)) void leave_rare(struct pt_sink *sink, struct pt_frame *frame,
                                                 uint64_t end_ns, enum pt_ending ending)
{
    struct builder *builder = (struct builder *)sink;
    struct tally *tally = &builder->tallies[frame->function];
    bool whole = is_whole(frame, ending);
    if (!stretch_count(tally))
        builder->touched[builder->touched_count++] = frame->function;
    if (whole || !stretch_count(tally))
        forget_samples(tally);
    add_totals(tally, frame, end_ns);
    if (!tally->has_whole)
        add_sample(tally, end_ns - frame->start_ns, pt_frame_self_ns(frame, end_ns));
    tally->has_whole |= whole;
    tally->partials += !whole;
    tally->unfinished += ending == PT_ENDED_UNFINISHED;
}

PT_ALWAYS_INLINE void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                               enum pt_ending ending)
{
    struct tally *tally = &((struct builder *)sink)->tallies[frame->function];
    if (PT_UNLIKELY(!tally->has_whole || !is_whole(frame, ending))) {
        leave_rare(sink, frame, end_ns, ending);
        return;
    }
    const struct pt_frame copy = *frame; /* which the stores to the tally can't alias */
    add_totals(tally, &copy, end_ns);
    add_sample(tally, end_ns - copy.start_ns, pt_frame_self_ns(&copy, end_ns));
}

static void follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    pt_follow(calls, chunk, start_ns, NULL, on_leave);
}

/* By nearest rank. */
static uint64_t percentile(const struct tally *tally, uint64_t samples, unsigned percent)
{
    uint64_t rank = (samples * percent + 99) / 100;
    if (rank == 1 || rank == samples)
        return rank == 1 ? tally->min_ns : tally->max_ns;
    uint64_t value = pt_histogram_value_at(&tally->histogram, rank);
    return MIN(MAX(value, tally->min_ns), tally->max_ns);
}

static void finish_group(struct builder *builder)
{
    struct pt_profile *profile = &builder->profile;
    for (size_t i = 0; i < builder->touched_count; i++) {
        struct tally *tally = &builder->tallies[builder->touched[i]];
        uint64_t samples = stretch_count(tally) - (tally->has_whole ? tally->partials : 0);
        PT_APPEND(profile->rows, profile->row_count) = (struct pt_profile_row){
            .function = &builder->functions->items[builder->touched[i]],
            .thread = builder->group,
            .calls = tally->entries[PT_BEGAN_CALL],
            .resumes = tally->entries[PT_BEGAN_RESUME],
            .subcalls = tally->subcalls,
            .unfinished = tally->unfinished,
            .total_ns = tally->total_ns,
            .self_ns = tally->self_ns,
            .min_ns = tally->min_ns,
            .mean_ns = (tally->sum_ns + samples / 2) / samples,
            .max_ns = tally->max_ns,
            .p50_ns = percentile(tally, samples, 50),
            .p99_ns = percentile(tally, samples, 99),
            .self_min_ns = tally->self_min_ns,
            .self_max_ns = tally->self_max_ns,
        };
        profile->self_ns += tally->self_ns;
        pt_histogram_release(&tally->histogram);
        *tally = (struct tally){0};
    }
    builder->touched_count = 0;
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
    if (builder->group && in_one_group(builder->grouping, builder->group, thread))
        return;
    finish_group(builder);
    builder->group = thread;
}

struct pt_profile pt_profile_build(struct pt_input *input, enum pt_grouping grouping)
{
    const struct pt_functions *functions = &input->trace->functions;
    struct builder builder = {
        .sink = {.begin_thread = on_begin_thread, .leave = on_leave, .follow = follow},
        .tallies = pt_alloc(functions->count, sizeof *builder.tallies),
        .touched = pt_alloc(functions->count, sizeof *builder.touched),
        .functions = functions,
        .grouping = grouping,
    };
    pt_replay(input, &builder.sink);
    finish_group(&builder);
    free(builder.tallies);
    free(builder.touched);
    return builder.profile;
}
