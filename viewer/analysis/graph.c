/* A frame's `data` is the edge by which it was entered. */
#include "viewer/analysis/graph.h"

#include "viewer/base/memory.h"
#include "viewer/replay/calls.h"

struct builder {
    struct pt_sink sink;
    struct pt_graph graph;
    const uint32_t *node_of;
    size_t node_count;
};

PT_ALWAYS_INLINE uint32_t find_edge(struct pt_graph *graph, uint32_t callee, uint32_t caller)
{
    uint32_t edge = pt_pairs_find(&graph->ends, callee, caller);
    if (PT_LIKELY(edge != PT_NO_PAIR))
        return edge;
    size_t count = graph->ends.count;
    PT_APPEND(graph->edges, count) = (struct pt_graph_figures){0};
    return pt_pairs_add(&graph->ends, callee, caller);
}

PT_ALWAYS_INLINE void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct builder *builder = (struct builder *)sink;
    struct pt_graph *graph = &builder->graph;
    uint32_t callee = builder->node_of[frame->function];
    uint32_t caller = builder->node_of[frame[-1].function];
    uint32_t edge = find_edge(graph, callee, caller);
    graph->nodes[callee].open++;
    graph->edges[edge].open++;
    frame->data = edge;
}

PT_ALWAYS_INLINE void count_exit(struct pt_graph_figures *figures, const struct pt_frame *frame,
                                 uint64_t end_ns)
{
    bool is_counted = frame->beginning != PT_BEGAN_OPEN;
    figures->calls += is_counted;
    figures->self_ns += pt_frame_self_ns(frame, end_ns);
    if (!--figures->open) {
        figures->primitive_calls += is_counted;
        figures->total_ns += end_ns - frame->start_ns;
    }
}

PT_ALWAYS_INLINE void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                               enum pt_ending ending)
{
    struct builder *builder = (struct builder *)sink;
    count_exit(&builder->graph.nodes[builder->node_of[frame->function]], frame, end_ns);
    count_exit(&builder->graph.edges[frame->data], frame, end_ns);
}

static void follow(struct pt_calls *calls, const struct pt_chunk *chunk, uint64_t start_ns)
{
    pt_follow(calls, chunk, start_ns, on_enter, on_leave);
}

static struct builder make_builder(const uint32_t *node_of, size_t node_count)
{
    return (struct builder){
        .sink = {.enter = on_enter, .leave = on_leave, .follow = follow},
        .graph = {pt_alloc(node_count, sizeof(struct pt_graph_figures))},
        .node_of = node_of,
        .node_count = node_count,
    };
}

static struct pt_sink *new_partial(const struct pt_sink *sink)
{
    const struct builder *builder = (const struct builder *)sink;
    struct builder *partial = pt_alloc(1, sizeof *partial);
    *partial = make_builder(builder->node_of, builder->node_count);
    return &partial->sink;
}

static size_t finish_partial(struct pt_sink *sink)
{
    const struct builder *partial = (struct builder *)sink;
    return (partial->node_count + partial->graph.ends.count) * sizeof(struct pt_graph_figures) +
           pt_pairs_bytes(&partial->graph.ends);
}

static void move_figures(struct pt_graph_figures *sum, struct pt_graph_figures *more)
{
    sum->calls += more->calls;
    sum->primitive_calls += more->primitive_calls;
    sum->self_ns += more->self_ns;
    sum->total_ns += more->total_ns;
    *more = (struct pt_graph_figures){0};
}

/* Every node that has figures is the callee of some edge. */
static void merge(struct pt_sink *sink, struct pt_sink *partial)
{
    struct pt_graph *graph = &((struct builder *)sink)->graph;
    struct pt_graph *more = &((struct builder *)partial)->graph;
    for (size_t i = 0; i < more->ends.count; i++) {
        struct pt_pair ends = more->ends.items[i];
        uint32_t edge = find_edge(graph, ends.first, ends.second);
        move_figures(&graph->edges[edge], &more->edges[i]);
        move_figures(&graph->nodes[ends.first], &more->nodes[ends.first]);
    }
}

static void free_partial(struct pt_sink *partial)
{
    pt_graph_release(&((struct builder *)partial)->graph);
    free(partial);
}

static const struct pt_reducer reducer = {new_partial, finish_partial, merge, free_partial};

struct pt_graph pt_graph_build(struct pt_input *input, const uint32_t *node_of, size_t node_count)
{
    struct builder builder = make_builder(node_of, node_count);
    builder.sink.reducer = &reducer;
    pt_replay_with(input, &builder.sink, PT_REPLAY_FOR_TOTALS);
    return builder.graph;
}

void pt_graph_release(struct pt_graph *graph)
{
    free(graph->nodes);
    free(graph->edges);
    pt_pairs_release(&graph->ends);
}
