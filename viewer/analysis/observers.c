#include "viewer/analysis/observers.h"

#include "viewer/base/memory.h"

struct joined {
    struct pt_sink sink;
    size_t count;
    struct member {
        struct pt_sink *sink;
        const struct pt_reducer *reducer; /* a partial sink does not name its own */
    } members[];
};

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct joined *joined = (struct joined *)sink;
    for (size_t i = 0; i < joined->count; i++)
        if (joined->members[i].sink->begin_thread)
            joined->members[i].sink->begin_thread(joined->members[i].sink, thread);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct joined *joined = (struct joined *)sink;
    for (size_t i = 0; i < joined->count; i++)
        joined->members[i].sink->leave(joined->members[i].sink, frame, end_ns, ending);
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct joined *joined = (struct joined *)sink;
    for (size_t i = 0; i < joined->count; i++)
        if (joined->members[i].sink->event)
            joined->members[i].sink->event(joined->members[i].sink, frame, event);
}

static struct joined *new_joined(size_t count)
{
    struct joined *joined = pt_alloc(1, sizeof *joined + count * sizeof *joined->members);
    joined->sink =
        (struct pt_sink){.begin_thread = on_begin_thread, .leave = on_leave, .event = on_event};
    joined->count = count;
    return joined;
}

static struct pt_sink *new_partial(const struct pt_sink *sink)
{
    const struct joined *joined = (const struct joined *)sink;
    struct joined *partial = new_joined(joined->count);
    for (size_t i = 0; i < joined->count; i++) {
        struct member member = joined->members[i];
        partial->members[i] =
            (struct member){member.reducer->new_partial(member.sink), member.reducer};
    }
    return &partial->sink;
}

static size_t finish_partial(struct pt_sink *sink)
{
    struct joined *partial = (struct joined *)sink;
    size_t bytes = 0;
    for (size_t i = 0; i < partial->count; i++)
        bytes += partial->members[i].reducer->finish_partial(partial->members[i].sink);
    return bytes;
}

static void merge(struct pt_sink *sink, struct pt_sink *partial_sink)
{
    struct joined *joined = (struct joined *)sink, *partial = (struct joined *)partial_sink;
    for (size_t i = 0; i < joined->count; i++)
        joined->members[i].reducer->merge(joined->members[i].sink, partial->members[i].sink);
}

static void free_partial(struct pt_sink *sink)
{
    struct joined *partial = (struct joined *)sink;
    for (size_t i = 0; i < partial->count; i++)
        partial->members[i].reducer->free_partial(partial->members[i].sink);
    free(partial);
}

static const struct pt_reducer reducer = {new_partial, finish_partial, merge, free_partial};

struct pt_sink *pt_observers_join(struct pt_sink *const *observers, size_t count)
{
    struct joined *joined = new_joined(count);
    joined->sink.reducer = &reducer;
    for (size_t i = 0; i < count; i++)
        joined->members[i] = (struct member){observers[i], observers[i]->reducer};
    return &joined->sink;
}
