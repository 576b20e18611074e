#include "viewer/trace/lineage.h"

#include "viewer/base/memory.h"

/* The process images that had one pid on one host, and their children. */
struct family {
    const struct pt_process *last_image;
    const struct pt_process *last_child; /* of its forked children, the one that ended last */
};

struct families {
    struct pt_keys keys;
    struct family *items;
};

static struct family *family_of(struct families *families, const struct pt_process *process,
                                uint32_t pid)
{
    const uintptr_t key[] = {(uintptr_t)process->drift, pid};
    return &families->items[pt_keys_add(&families->keys, key, sizeof key)];
}

static bool is_forked(const struct pt_process *process)
{
    return process->identity->flags & PT_PROCESS_FORKED;
}

static bool takes_over(const struct pt_process *child, const struct family *family)
{
    uint64_t middle_ns = child->start_ns + (child->end_ns - child->start_ns) / 2;
    return family->last_child == child &&
           (!family->last_image || family->last_image->end_ns < middle_ns);
}

void pt_lineage_find(struct pt_trace *trace)
{
    struct families families = {.items = pt_alloc(2 * trace->process_count, sizeof(struct family))};
    struct pt_process *end = trace->processes + trace->process_count;
    for (const struct pt_process *process = trace->processes; process < end; process++) {
        struct family *own = family_of(&families, process, process->identity->pid);
        struct family *parent = family_of(&families, process, process->identity->ppid);
        if (!own->last_image || process->start_ns > own->last_image->start_ns)
            own->last_image = process;
        if (is_forked(process) &&
            (!parent->last_child || process->end_ns > parent->last_child->end_ns))
            parent->last_child = process;
    }
    for (struct pt_process *process = trace->processes; process < end; process++) {
        const struct pt_process *last =
            family_of(&families, process, process->identity->pid)->last_image;
        process->was_replaced = last != process && !is_forked(last);
        process->shares_inherited_frames =
            is_forked(process) && !process->began_paused &&
            !takes_over(process, family_of(&families, process, process->identity->ppid));
    }
    pt_keys_release(&families.keys);
    free(families.items);
}
