/* It sweeps through the thread once. Time is charged to the *chain*, the open frames that are worth
 * naming, under each node that is ready at that moment. */
#include "viewer/analysis/call_tree/neighbours.h"

#include "format/config/pattern.h"
#include "viewer/analysis/call_tree/window.h"
#include "viewer/base/memory.h"
#include "viewer/base/order.h"

#include <sys/param.h>

#define CHAIN_MAX 32
#define NO_WAIT UINT32_MAX

enum role {
    ROLE_UNKNOWN,
    ROLE_UNNAMED,
    ROLE_STANDS_IN, /* a library's function, named only if no other is */
    ROLE_NAMED,
};

/* A suspension of a PT_NODE_READY becomes ready, or ends. */
struct change {
    uint64_t time_ns;
    uint32_t node;
    bool begins;
};

struct link {
    uint64_t origin;
    uint32_t function, depth;
};

struct sweep {
    struct pt_sink sink;
    struct pt_call_nodes *nodes;
    enum pt_side side;
    const struct pt_thread *thread;
    uint8_t *roles; /* by function */
    struct change *changes;
    size_t change_count, next_change;
    struct ready_node {
        uint32_t node;
        uint64_t suspensions; /* how many are ready */
    } * ready;
    size_t ready_count;
    struct link chain[CHAIN_MAX];
    size_t length;
    uint64_t from_ns, charged_until_ns;
};

static enum role role_of(struct sweep *sweep, uint32_t index)
{
    const struct pt_function *function = &sweep->nodes->functions->items[index];
    if (sweep->roles[index])
        return sweep->roles[index];
    enum role role = function->kind == PT_KIND_C ? ROLE_UNNAMED : ROLE_NAMED;
    if (function->kind == PT_KIND_PYTHON && function->group != PT_GROUP_APP)
        role = pt_patterns_match_text("asyncio.*,selectors,uvloop*,trio._core.*,gevent.hub",
                                      pt_text_of(function->module))
                   ? ROLE_UNNAMED
                   : ROLE_STANDS_IN;
    sweep->roles[index] = (uint8_t)role;
    return role;
}

static void note_call(struct pt_call_node *node, struct pt_merged_call call)
{
    if (node->latest.origin == call.origin)
        call.ns += node->latest.ns;
    node->latest = call;
    if (call.ns > node->slowest.ns)
        node->slowest = call;
}

static void charge_node(struct sweep *sweep, uint32_t node, uint64_t ns, uint32_t wait)
{
    struct pt_call_nodes *nodes = sweep->nodes;
    if (!pt_call_nodes_have_room(nodes, ns))
        return;
    bool skips_first = sweep->length > 1 &&
                       role_of(sweep, sweep->chain[0].function) == ROLE_STANDS_IN &&
                       nodes->functions->items[sweep->chain[1].function].kind == PT_KIND_PYTHON;
    for (size_t i = skips_first; i < sweep->length; i++) {
        node = pt_call_nodes_child(nodes, node, PT_NODE_NEIGHBOUR, sweep->chain[i].function);
        nodes->items[node].sides[sweep->side].running_ns += ns;
        if (sweep->side == PT_SIDE_CALL)
            note_call(&nodes->items[node],
                      (struct pt_merged_call){sweep->thread, sweep->chain[i].origin, ns});
    }
    if (wait == NO_WAIT)
        return;
    node = pt_call_nodes_child(nodes, node, PT_NODE_WAIT, wait);
    nodes->items[node].sides[sweep->side].running_ns += ns;
}

static void charge(struct sweep *sweep, uint64_t until_ns, uint32_t wait)
{
    if (until_ns <= sweep->charged_until_ns)
        return;
    uint64_t ns = until_ns - sweep->charged_until_ns;
    for (size_t i = 0; i < sweep->ready_count; i++)
        charge_node(sweep, sweep->ready[i].node, ns * sweep->ready[i].suspensions, wait);
    sweep->charged_until_ns = until_ns;
}

static void apply(struct sweep *sweep, const struct change *change)
{
    size_t at = 0;
    while (at < sweep->ready_count && sweep->ready[at].node != change->node)
        at++;
    if (at == sweep->ready_count)
        sweep->ready[sweep->ready_count++] = (struct ready_node){change->node};
    if (change->begins)
        sweep->ready[at].suspensions++;
    else if (!--sweep->ready[at].suspensions)
        sweep->ready[at] = sweep->ready[--sweep->ready_count];
}

static bool changes_by(const struct sweep *sweep, uint64_t time_ns)
{
    return sweep->next_change < sweep->change_count &&
           sweep->changes[sweep->next_change].time_ns <= time_ns;
}

static void advance(struct sweep *sweep, uint64_t time_ns, uint32_t wait)
{
    for (; changes_by(sweep, time_ns); sweep->next_change++) {
        charge(sweep, sweep->changes[sweep->next_change].time_ns, wait);
        apply(sweep, &sweep->changes[sweep->next_change]);
    }
    charge(sweep, time_ns, wait);
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct sweep *sweep = (struct sweep *)sink;
    enum role role = role_of(sweep, frame->function);
    /* The frames that are open when the call is first suspended are those that run the loop. */
    bool runs_loop = frame->beginning == PT_BEGAN_OPEN && frame->start_ns == sweep->from_ns;
    if (runs_loop || role == ROLE_UNNAMED || (role == ROLE_STANDS_IN && sweep->length) ||
        sweep->length == CHAIN_MAX)
        return;
    advance(sweep, frame->start_ns, NO_WAIT);
    sweep->chain[sweep->length++] = (struct link){frame->origin, frame->function, frame->depth};
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct sweep *sweep = (struct sweep *)sink;
    if (!sweep->length || sweep->chain[sweep->length - 1].depth != frame->depth)
        return;
    advance(sweep, end_ns, NO_WAIT);
    sweep->length--;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct sweep *sweep = (struct sweep *)sink;
    if (event->type != PT_EVENT_WAIT ||
        sweep->nodes->functions->items[frame->function].kind == PT_KIND_GIL)
        return;
    advance(sweep, event->time_ns - event->wait.off_cpu_ns, NO_WAIT);
    if (sweep->ready_count || changes_by(sweep, event->time_ns))
        advance(sweep, event->time_ns,
                pt_call_nodes_wait(sweep->nodes, &event->wait, sweep->thread->process));
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return PT_COMPARE(a->time_ns, b->time_ns) ?: PT_COMPARE(a->node, b->node);
}

static void add_interval(struct sweep *sweep, uint32_t node, uint64_t from_ns, uint64_t to_ns)
{
    if (from_ns == to_ns)
        return;
    PT_APPEND(sweep->changes, sweep->change_count) = (struct change){from_ns, node, true};
    PT_APPEND(sweep->changes, sweep->change_count) = (struct change){to_ns, node, false};
}

void pt_neighbours_add(const struct pt_input *input, struct pt_call_nodes *nodes, enum pt_side side,
                       const struct pt_suspension *suspensions, size_t count)
{
    struct sweep sweep = {
        .sink = {.enter = on_enter,
                 .leave = on_leave,
                 .event = on_event,
                 .event_types = PT_EVENT_BIT(PT_EVENT_WAIT)},
        .nodes = nodes,
        .side = side,
        .thread = suspensions[0].thread,
        .roles = pt_alloc(nodes->functions->count, sizeof *sweep.roles),
        .ready = pt_alloc(count, sizeof *sweep.ready),
        .from_ns = UINT64_MAX,
    };
    for (const struct pt_suspension *one = suspensions; one < suspensions + count; one++) {
        if (one->ready_ns == PT_READY_UNKNOWN || !pt_suspension_ready_ns(one))
            continue;
        pt_call_nodes_add_suspension(nodes, side, one->node, PT_NODE_READY,
                                     pt_suspension_ready_ns(one));
        uint32_t node = pt_call_nodes_child(nodes, one->node, PT_NODE_READY, 0);
        add_interval(&sweep, node, one->delay_from_ns, one->delay_to_ns);
        add_interval(&sweep, node, one->ready_ns, one->to_ns);
        sweep.from_ns = MIN(sweep.from_ns, one->from_ns);
    }
    pt_sort(sweep.changes, sweep.change_count, sizeof *sweep.changes, compare_changes);
    if (sweep.change_count)
        pt_replay_thread_window(input, sweep.thread, sweep.from_ns,
                                sweep.changes[sweep.change_count - 1].time_ns, &sweep.sink);
    free(sweep.changes);
    free(sweep.ready);
    free(sweep.roles);
}
