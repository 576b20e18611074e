/* A frame's `data` is the edge by which it was entered. */
#include "viewer/analysis/graph.h"

#include "viewer/base/memory.h"
#include "viewer/replay/calls.h"

struct builder {
    struct pt_sink sink;
    struct pt_graph graph;
    const uint32_t *node_of;
};

PT_ALWAYS_INLINE void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct builder *builder = (struct builder *)sink;
    struct pt_graph *graph = &builder->graph;
    uint32_t callee = builder->node_of[frame->function];
    uint32_t caller = builder->node_of[frame[-1].function];
    uint32_t edge = pt_pairs_find(&graph->ends, callee, caller);
    if (PT_UNLIKELY(edge == PT_NO_PAIR)) {
        size_t count = graph->ends.count;
        PT_APPEND(graph->edges, count) = (struct pt_graph_figures){0};
        edge = pt_pairs_add(&graph->ends, callee, caller);
    }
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

struct pt_graph pt_graph_build(struct pt_input *input, const uint32_t *node_of, size_t node_count)
{
    struct builder builder = {
        .sink = {.enter = on_enter, .leave = on_leave, .follow = follow},
        .graph = {pt_alloc(node_count, sizeof *builder.graph.nodes)},
        .node_of = node_of,
    };
    pt_replay_with(input, &builder.sink, PT_REPLAY_FOR_TOTALS);
    return builder.graph;
}

void pt_graph_release(struct pt_graph *graph)
{
    free(graph->nodes);
    free(graph->edges);
    pt_pairs_release(&graph->ends);
}
