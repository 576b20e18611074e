#include "viewer/analysis/call_tree/suspended.h"

#include "viewer/analysis/call_tree/neighbours.h"
#include "viewer/analysis/call_tree/readiness.h"
#include "viewer/base/memory.h"
#include "viewer/base/order.h"
#include "viewer/replay/call_scope.h"

#include <sys/param.h>

/* The end of a piece of work, with the piece that had handed it on. */
struct work_end {
    uint32_t parent;
    uint64_t time_ns;
};

static int compare_ends(const void *left, const void *right)
{
    const struct pt_suspension *a = left, *b = right;
    return PT_COMPARE((uintptr_t)a->thread, (uintptr_t)b->thread)
               ?: PT_COMPARE(a->to_ns, b->to_ns) ?: PT_COMPARE(a->piece, b->piece);
}

static int compare_lengths(const void *left, const void *right)
{
    const struct pt_suspension *a = left, *b = right;
    return PT_COMPARE(b->to_ns - b->from_ns, a->to_ns - a->from_ns) ?: compare_ends(a, b);
}

static void add_unsplit(struct pt_suspended *suspended, const struct pt_suspension *suspension)
{
    pt_call_nodes_add_suspension(suspended->nodes, suspended->side, suspension->node,
                                 suspension->is_start ? PT_NODE_READY : PT_NODE_SUSPENDED,
                                 suspension->to_ns - suspension->from_ns);
}

void pt_suspended_add(struct pt_suspended *suspended, struct pt_suspension suspension)
{
    if (suspension.to_ns <= suspension.from_ns)
        return;
    if (suspended->count == PT_SUSPENSIONS_MAX) {
        pt_sort(suspended->items, suspended->count, sizeof *suspended->items, compare_lengths);
        while (suspended->count > PT_SUSPENSIONS_MAX / 2)
            add_unsplit(suspended, &suspended->items[--suspended->count]);
    }
    suspension.ready_ns = suspension.from_ns;
    PT_APPEND(suspended->items, suspended->count) = suspension;
}

static int compare_work_ends(const void *left, const void *right)
{
    const struct work_end *a = left, *b = right;
    return PT_COMPARE(a->parent, b->parent) ?: PT_COMPARE(a->time_ns, b->time_ns);
}

/* If work that a piece handed on ends while the piece is suspended, the piece is taken to have
 * awaited that work. Otherwise a call's own tasks would count as neighbours that held it up. */
static void await_own_work(struct pt_suspended *suspended, const struct pt_call_scope *scope)
{
    struct work_end *ends = pt_alloc(scope->piece_count, sizeof *ends);
    size_t count = 0;
    for (size_t i = 1; i < scope->piece_count; i++)
        if (scope->pieces[i].has_ended)
            ends[count++] = (struct work_end){scope->pieces[i].parent, scope->pieces[i].ended_ns};
    pt_sort(ends, count, sizeof *ends, compare_work_ends);
    for (size_t i = 0; i < suspended->count; i++) {
        struct pt_suspension *suspension = &suspended->items[i];
        struct work_end resumption = {suspension->piece, suspension->to_ns};
        size_t low = 0, high = count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (compare_work_ends(&ends[middle], &resumption) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        if (low && ends[low - 1].parent == suspension->piece)
            suspension->ready_ns = MAX(suspension->ready_ns, ends[low - 1].time_ns);
    }
    free(ends);
}

void pt_suspended_finish(struct pt_suspended *suspended, const struct pt_input *input)
{
    struct pt_suspension *items = suspended->items;
    await_own_work(suspended, input->selection.scope);
    pt_sort(items, suspended->count, sizeof *items, compare_ends);
    for (size_t first = 0, end = 0; first < suspended->count; first = end) {
        while (end < suspended->count && items[end].thread == items[first].thread)
            end++;
        pt_readiness_find(input, &items[first], end - first);
        pt_neighbours_add(input, suspended->nodes, suspended->side, &items[first], end - first);
    }
    for (size_t i = 0; i < suspended->count; i++) {
        if (items[i].ready_ns == PT_READY_UNKNOWN)
            add_unsplit(suspended, &items[i]);
        else
            pt_call_nodes_add_suspension(
                suspended->nodes, suspended->side, items[i].node, PT_NODE_AWAITING,
                items[i].to_ns - items[i].from_ns - pt_suspension_ready_ns(&items[i]));
    }
    free(items);
}
