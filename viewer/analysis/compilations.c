#include "viewer/analysis/compilations.h"

#include "format/trace/numba.h"
#include "viewer/base/memory.h"
#include "viewer/base/order.h"

#define NONE SIZE_MAX

enum role {
    OTHER,
    COMPILATION,
    PASS,
    COMPILER_LOCK,
    LLVM_LOCK,
};

struct open_slice {
    enum role role;
    uint64_t start_ns, measured_start_ns;
    uint64_t inner_ns;       /* in the nearest passes and compilations above it */
    uint64_t llvm_before_ns; /* the thread's sum when it began */
    size_t compilation; /* its own; for a pass, the one it is in; for a lock, the one it guards */
};

struct builder {
    struct pt_sink sink;
    const struct pt_function *functions;
    const struct pt_thread *thread;
    struct pt_compilations result;
    struct open_slice *open;
    size_t depth, capacity;
    uint64_t tracer_ns; /* what has been taken out of the thread's times so far */
    uint64_t llvm_ns;
    unsigned llvm_depth;
};

static enum role role_of(const struct pt_function *function)
{
    if (function->kind != PT_KIND_NUMBA)
        return OTHER;
    if (!strcmp(function->name, PT_NUMBA_LLVM_LOCK))
        return LLVM_LOCK;
    if (!strcmp(function->name, PT_NUMBA_COMPILER_LOCK))
        return COMPILER_LOCK;
    bool is_compilation = !strncmp(function->name, PT_NUMBA_COMPILE, strlen(PT_NUMBA_COMPILE)) &&
                          strchr(function->name, '(');
    return is_compilation ? COMPILATION : PASS;
}

static size_t enclosing_compilation(const struct builder *builder)
{
    for (size_t at = builder->depth; at--;)
        if (builder->open[at].role == COMPILATION || builder->open[at].role == PASS)
            return builder->open[at].compilation;
    return NONE;
}

static size_t begin_compilation(struct builder *builder, const struct pt_frame *frame)
{
    size_t outer = enclosing_compilation(builder), index = builder->result.count;
    uint32_t depth = outer == NONE ? 0 : builder->result.items[outer].depth + 1;
    PT_APPEND(builder->result.items, builder->result.count) =
        (struct pt_compilation){&builder->functions[frame->function], builder->thread,
                                frame->start_ns + builder->tracer_ns, .depth = depth};
    /* Numba takes the lock, looks in its cache, and only then compiles. */
    if (builder->depth && builder->open[builder->depth - 1].role == COMPILER_LOCK)
        builder->open[builder->depth - 1].compilation = index;
    return index;
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct builder *builder = (struct builder *)sink;
    enum role role = role_of(&builder->functions[frame->function]);
    if (role == OTHER)
        return;
    struct open_slice slice = {role, frame->start_ns,  frame->start_ns + builder->tracer_ns,
                               0,    builder->llvm_ns, NONE};
    if (role == COMPILATION)
        slice.compilation = begin_compilation(builder, frame);
    else if (role == PASS)
        slice.compilation = enclosing_compilation(builder);
    builder->llvm_depth += role == LLVM_LOCK;
    if (builder->depth == builder->capacity)
        PT_APPEND(builder->open, builder->capacity) = slice;
    builder->open[builder->depth++] = slice;
}

static void add_pass(struct pt_compilation *compilation, const struct pt_function *pass,
                     uint64_t total_ns, uint64_t self_ns)
{
    size_t at = 0;
    while (at < compilation->pass_count && compilation->passes[at].pass != pass)
        at++;
    if (at == compilation->pass_count)
        PT_APPEND(compilation->passes, compilation->pass_count) = (struct pt_pass_time){pass};
    compilation->passes[at].runs++;
    compilation->passes[at].total_ns += total_ns;
    compilation->passes[at].self_ns += self_ns;
}

static void charge_enclosing(struct builder *builder, uint64_t duration_ns)
{
    size_t at = builder->depth;
    while (at && builder->open[at - 1].role != PASS && builder->open[at - 1].role != COMPILATION)
        at--;
    if (at)
        builder->open[at - 1].inner_ns += duration_ns;
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct builder *builder = (struct builder *)sink;
    if (builder->functions[frame->function].kind != PT_KIND_NUMBA)
        return;
    const struct open_slice *slice = &builder->open[--builder->depth];
    uint64_t duration_ns = end_ns - slice->start_ns;
    /* The locks' times must match Numba's own timers, so they include the time that the tracer
     * took. */
    uint64_t measured_ns = end_ns + builder->tracer_ns - slice->measured_start_ns;
    if (slice->role == LLVM_LOCK && !--builder->llvm_depth)
        builder->llvm_ns += measured_ns;
    if (slice->role == PASS || slice->role == COMPILATION)
        charge_enclosing(builder, duration_ns);
    if (slice->compilation == NONE)
        return;
    struct pt_compilation *compilation = &builder->result.items[slice->compilation];
    if (slice->role == PASS) {
        add_pass(compilation, &builder->functions[frame->function], duration_ns,
                 duration_ns - slice->inner_ns);
        return;
    }
    /* A compilation sets these first. If the compiler lock around it is selected too, the lock
     * ends later and overwrites them. */
    compilation->compiler_lock_ns = measured_ns;
    compilation->llvm_lock_ns = builder->llvm_ns - slice->llvm_before_ns;
    if (slice->role == COMPILATION) {
        compilation->total_ns = duration_ns;
        compilation->failed = ending == PT_ENDED_UNWIND;
        compilation->unfinished = ending > PT_ENDED_UNWIND;
    }
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    if (event->type == PT_EVENT_TRACER_PAUSE)
        ((struct builder *)sink)->tracer_ns += event->pause.duration_ns;
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    ((struct builder *)sink)->thread = thread;
    ((struct builder *)sink)->tracer_ns = 0;
}

static int compare_passes(const void *left, const void *right)
{
    const struct pt_pass_time *a = left, *b = right;
    return PT_COMPARE(b->self_ns, a->self_ns) ?: PT_COMPARE(a->pass, b->pass);
}

static int compare_compilations(const void *left, const void *right)
{
    const struct pt_compilation *a = left, *b = right;
    return PT_COMPARE(b->total_ns, a->total_ns) ?: PT_COMPARE(a->start_ns, b->start_ns);
}

struct pt_compilations pt_compilations_build(struct pt_input *input)
{
    struct builder builder = {
        .sink = {on_begin_thread, on_enter, on_leave, on_event},
        .functions = input->trace->functions.items,
    };
    pt_replay_with(input, &builder.sink, PT_REPLAY_WITHOUT_TRACER);
    free(builder.open);
    struct pt_compilations *result = &builder.result;
    for (size_t i = 0; i < result->count; i++)
        pt_sort(result->items[i].passes, result->items[i].pass_count, sizeof(struct pt_pass_time),
                compare_passes);
    pt_sort(result->items, result->count, sizeof *result->items, compare_compilations);
    return *result;
}

void pt_compilations_release(struct pt_compilations *compilations)
{
    for (size_t i = 0; i < compilations->count; i++)
        free(compilations->items[i].passes);
    free(compilations->items);
}
