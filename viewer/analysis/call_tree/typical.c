/* The calls are counted in the buckets of histogram.h, and each bucket remembers one of them. That
 * is its last, since a program's first calls still fill caches. */
#include "viewer/analysis/call_tree/typical.h"

#include "viewer/analysis/histogram.h"
#include "viewer/base/memory.h"
#include "viewer/replay/call_scope.h"
#include "viewer/replay/calls.h"

#define BUCKET_COUNT ((65 - PT_HISTOGRAM_BITS) << PT_HISTOGRAM_BITS)

struct counter {
    struct pt_sink sink;
    const struct pt_piece *call;
    uint32_t function;
    const struct pt_thread *thread;
    struct bucket {
        uint64_t count;
        const struct pt_thread *thread;
        uint64_t origin, elapsed_ns;
    } buckets[BUCKET_COUNT];
};

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    ((struct counter *)sink)->thread = thread;
}

static void count_call(struct counter *counter, const struct pt_frame *frame, uint64_t end_ns,
                       enum pt_ending ending)
{
    const struct pt_instance *instance = frame->instance;
    bool is_whole = instance ? instance->is_over && instance->has_beginning
                             : frame->beginning == PT_BEGAN_CALL && ending <= PT_ENDED_UNWIND;
    if (!is_whole || ending == PT_ENDED_DETACHED || !frame->origin ||
        (frame->origin == counter->call->id && counter->thread == counter->call->thread))
        return;
    uint64_t elapsed_ns = end_ns - (instance ? instance->start_ns : frame->start_ns);
    struct bucket *bucket = &counter->buckets[pt_histogram_bucket(elapsed_ns)];
    *bucket = (struct bucket){bucket->count + 1, counter->thread, frame->origin, elapsed_ns};
}

PT_ALWAYS_INLINE void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                               enum pt_ending ending)
{
    struct counter *counter = (struct counter *)sink;
    if (PT_UNLIKELY(frame->function == counter->function))
        count_call(counter, frame, end_ns, ending);
}

static void follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    pt_follow(calls, chunk, start_ns, NULL, on_leave);
}

static struct counter *new_counter(const struct pt_piece *call)
{
    struct counter *counter = pt_alloc(1, sizeof *counter);
    counter->sink =
        (struct pt_sink){.begin_thread = on_begin_thread, .leave = on_leave, .follow = follow};
    counter->call = call;
    counter->function = call->function;
    return counter;
}

static struct pt_sink *new_partial(const struct pt_sink *sink)
{
    return &new_counter(((const struct counter *)sink)->call)->sink;
}

static size_t finish_partial(struct pt_sink *partial)
{
    return sizeof(struct counter);
}

static void merge(struct pt_sink *sink, struct pt_sink *partial)
{
    struct bucket *buckets = ((struct counter *)sink)->buckets;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        struct bucket later = ((struct counter *)partial)->buckets[i];
        if (!later.count)
            continue;
        later.count += buckets[i].count;
        buckets[i] = later;
    }
}

static void free_partial(struct pt_sink *partial)
{
    free(partial);
}

struct pt_typical_call pt_typical_call_find(const struct pt_input *input)
{
    static const struct pt_reducer reducer = {new_partial, finish_partial, merge, free_partial};
    struct counter *counter = new_counter(&input->selection.scope->pieces[0]);
    struct pt_input whole = {input->trace, .jobs = input->jobs};
    whole.selection.show_importlib = input->selection.show_importlib;
    counter->sink.reducer = &reducer;
    pt_replay(&whole, &counter->sink);
    struct pt_typical_call typical = {0};
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        typical.among += counter->buckets[i].count;
    for (uint64_t i = 0, shorter = 0; 2 * shorter < typical.among; i++) {
        const struct bucket *bucket = &counter->buckets[i];
        shorter += bucket->count;
        if (2 * shorter >= typical.among) {
            typical.id = pt_call_id_of(bucket->thread, bucket->origin);
            typical.elapsed_ns = bucket->elapsed_ns;
        }
    }
    free(counter);
    return typical;
}
