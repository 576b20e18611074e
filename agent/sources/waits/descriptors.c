#include "agent/sources/waits/descriptors.h"

#include "agent/os/mappings.h"
#include "agent/record/record.h"
#include "agent/record/truncation.h"
#include "agent/record/waits.h"

#include <errno.h>

struct pt_descriptor *pt_descriptors;

/* No entry from this one on has ever had a name. */
static _Atomic unsigned used_count;

bool pt_descriptors_prepare(void)
{
    pt_descriptors = pt_mapping_new(PT_DESCRIPTORS_MAX * sizeof *pt_descriptors);
    return pt_descriptors;
}

static void mark_used(unsigned fd)
{
    for (unsigned count = used_count; count <= fd;)
        if (atomic_compare_exchange_weak(&used_count, &count, fd + 1))
            break;
}

uint32_t pt_descriptor_name(int fd)
{
    struct pt_descriptor *entry = &pt_descriptors[fd];
    mark_used((unsigned)fd);
    uint32_t state = entry->state;
    /* The child of a vfork shares this table, but has descriptors of its own. */
    if (state & (PT_DESCRIPTOR_NAMED | PT_DESCRIPTOR_BEING_NAMED) || !pt_wait_is_in_own_process() ||
        !atomic_compare_exchange_strong(&entry->state, &state, state | PT_DESCRIPTOR_BEING_NAMED))
        return state;
    int saved_errno = errno;
    struct pt_target target;
    bool is_open = pt_target_of_descriptor(&target, fd, false);
    errno = saved_errno;
    entry->cause = target.cause;
    entry->size =
        (uint8_t)pt_truncate_into(entry->target, sizeof entry->target, pt_target_text(&target));
    uint32_t expected = state | PT_DESCRIPTOR_BEING_NAMED, named = state | PT_DESCRIPTOR_NAMED;
    if (is_open && atomic_compare_exchange_strong(&entry->state, &expected, named))
        return named;
    const uint32_t others = ~(uint32_t)PT_DESCRIPTOR_BEING_NAMED;
    return atomic_fetch_and(&entry->state, others) & others;
}

void pt_descriptor_forget(int fd)
{
    if ((unsigned)fd >= used_count)
        return;
    _Atomic uint32_t *state = &pt_descriptors[fd].state;
    for (uint32_t seen = *state;;)
        if (atomic_compare_exchange_weak(
                state, &seen, (seen & ~(uint32_t)PT_DESCRIPTOR_NAMED) + PT_DESCRIPTOR_NEXT_USE))
            return;
}

void pt_descriptors_forget_from(unsigned first, unsigned last)
{
    for (unsigned fd = first; fd <= last && fd < used_count; fd++)
        pt_descriptor_forget((int)fd);
}
