/* A node stands for a range of `members`. In the call tree, it has one member, which is its
 * stack. In the tree of callers, each member is a stack that ends in the root's function, together
 * with the caller in that stack that the node has reached. */
#include "viewer/analysis/tree.h"

#include "viewer/base/memory.h"
#include "viewer/base/order.h"

#include <sys/param.h>

struct member {
    uint32_t
        key; /* the sort key: the calling stack, or in the tree of callers the function reached */
    uint32_t stack, reached;
};

struct branch {
    struct pt_tree_node node;
    size_t first, end;
    uint64_t weight_ns;
};

struct grower {
    struct pt_tree tree;
    struct pt_stacks stacks;
    const struct pt_functions *functions;
    enum pt_weight weight;
    struct member *members;
    size_t member_count;
    struct branch *waiting; /* a stack: its last item is visited next */
    size_t waiting_count;
};

static uint64_t part_of(uint64_t time_ns, struct pt_waited waited, enum pt_weight weight)
{
    if (weight == PT_WEIGHT_WAIT)
        return pt_held_up_ns(waited);
    return time_ns - (weight == PT_WEIGHT_CPU ? waited.wait_ns : 0);
}

uint64_t pt_tree_total_ns(const struct pt_stack_figures *figures, enum pt_weight weight)
{
    return part_of(figures->total_ns, figures->waits.total, weight);
}

/* In the tree of callers, a recursive call has self time but adds nothing to the total. */
static uint64_t weight_of(const struct pt_stack_figures *figures, enum pt_weight weight)
{
    return MAX(pt_tree_total_ns(figures, weight),
               part_of(figures->self, figures->waits.self, weight));
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return PT_COMPARE(a->key, b->key);
}

static int compare_branches(const void *left, const void *right, void *functions)
{
    const struct branch *a = left, *b = right;
    const struct pt_function *items = ((const struct pt_functions *)functions)->items;
    if (a->weight_ns != b->weight_ns)
        return PT_COMPARE(a->weight_ns, b->weight_ns);
    int order = strcmp(items[b->node.function].name, items[a->node.function].name);
    return order ? order : a->node.function < b->node.function ? 1 : -1;
}

/* Makes a child of `parent` from each range of members that have reached the same function. */
static void branch_out(struct grower *grower, size_t parent, size_t first, size_t end)
{
    struct pt_tree *tree = &grower->tree;
    const struct pt_stacks *stacks = &grower->stacks;
    size_t earlier = grower->waiting_count;
    uint32_t depth = parent == PT_NO_PARENT ? 0 : tree->nodes[parent].depth + 1;
    for (size_t at = first; at < end;) {
        uint32_t function = pt_stack_function(stacks, grower->members[at].reached);
        struct branch branch = {{function, depth, parent}, at};
        for (; at < end && pt_stack_function(stacks, grower->members[at].reached) == function; at++)
            pt_stack_figures_add(&branch.node.figures, &stacks->figures[grower->members[at].stack]);
        branch.end = at;
        branch.weight_ns = weight_of(&branch.node.figures, grower->weight);
        if (function == PT_NO_FUNCTION)
            continue;
        if (!depth)
            pt_stack_figures_add(&tree->whole, &branch.node.figures);
        PT_APPEND(grower->waiting, grower->waiting_count) = branch;
    }
    if (grower->waiting_count > earlier)
        qsort_r(grower->waiting + earlier, grower->waiting_count - earlier, sizeof *grower->waiting,
                compare_branches, (void *)grower->functions);
}

static size_t first_callee(const struct grower *grower, uint32_t caller)
{
    size_t low = 0, high = grower->member_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (grower->members[middle].key < caller)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_callees(struct grower *grower, size_t parent, uint32_t stack)
{
    branch_out(grower, parent, first_callee(grower, stack), first_callee(grower, stack + 1));
}

static void add_callers(struct grower *grower, size_t parent, size_t first, size_t end)
{
    for (struct member *member = &grower->members[first]; member < &grower->members[end];
         member++) {
        if (parent != PT_NO_PARENT)
            member->reached = pt_stack_caller(&grower->stacks, member->reached);
        member->key = pt_stack_function(&grower->stacks, member->reached);
    }
    qsort(grower->members + first, end - first, sizeof *grower->members, compare_members);
    branch_out(grower, parent, first, end);
}

static void plant(struct grower *grower, const bool *focus)
{
    const struct pt_stacks *stacks = &grower->stacks;
    grower->members = pt_alloc(stacks->pairs.count, sizeof *grower->members);
    for (uint32_t stack = 0; stack < stacks->pairs.count; stack++)
        if (!pt_stack_is_root(stacks, stack) && (!focus || focus[pt_stack_function(stacks, stack)]))
            grower->members[grower->member_count++] =
                (struct member){pt_stack_caller(stacks, stack), stack, stack};
    if (focus) {
        add_callers(grower, PT_NO_PARENT, 0, grower->member_count);
    } else {
        qsort(grower->members, grower->member_count, sizeof *grower->members, compare_members);
        add_callees(grower, PT_NO_PARENT, 0); /* the one root is the first stack */
    }
}

struct pt_tree pt_tree_build(struct pt_input *input, const bool *focus, enum pt_weight weight,
                             double threshold)
{
    bool has_waits = !pt_input_process_without_waits(input);
    struct pt_stack_rules rules = {.weight = weight,
                                   .counts_waits = has_waits,
                                   .focus = focus,
                                   .corrects_times = input->corrects_times};
    struct grower grower = {
        .tree.has_waits = has_waits,
        .stacks = pt_stacks_build(input, rules),
        .weight = weight,
        .functions = &input->trace->functions,
    };
    struct pt_tree *tree = &grower.tree;
    plant(&grower, focus);
    uint64_t whole_ns = MAX(pt_tree_total_ns(&tree->whole, weight), 1);
    while (grower.waiting_count) {
        struct branch branch = grower.waiting[--grower.waiting_count];
        if ((double)branch.weight_ns / (double)whole_ns < threshold) {
            tree->pruned++;
            continue;
        }
        PT_APPEND(tree->nodes, tree->count) = branch.node;
        if (focus)
            add_callers(&grower, tree->count - 1, branch.first, branch.end);
        else
            add_callees(&grower, tree->count - 1, grower.members[branch.first].stack);
    }
    tree->note = grower.stacks.note;
    grower.stacks.note = NULL;
    pt_stacks_release(&grower.stacks);
    free(grower.members);
    free(grower.waiting);
    return *tree;
}

void pt_tree_release(struct pt_tree *tree)
{
    free(tree->nodes);
    free(tree->note);
}
