#include "agent/sources/memory/extensions.h"

#include "agent/cpython/extensions.h"
#include "agent/os/got.h"
#include "agent/sources/memory/blocks.h"

#define PYTHON_DOMAIN 0
#define TRACK_NAME "PyTraceMalloc_Track"
#define UNTRACK_NAME "PyTraceMalloc_Untrack"

static int (*next_track)(unsigned domain, uintptr_t address, size_t size);
static int (*next_untrack)(unsigned domain, uintptr_t address);

/* An extension may take a block from Python's allocators, which recorded it, and then report it to
 * tracemalloc too. NumPy 2.5 first untracks it in Python's domain, and after a `realloc` untracks
 * the old address. None of these reports is recorded again. */
static int track(unsigned domain, uintptr_t address, size_t size)
{
    struct pt_memory_thread *thread = &pt_memory_thread;
    if (address && (address != thread->last_address || size != thread->last_size))
        pt_memory_record_allocation(address, size, PT_ALLOCATOR_MALLOC);
    thread->last_address = thread->last_moved_from = 0;
    return next_track(domain, address, size);
}

static int untrack(unsigned domain, uintptr_t address)
{
    const struct pt_memory_thread *thread = &pt_memory_thread;
    bool is_old_address = thread->last_address && address == thread->last_moved_from;
    if (address && !is_old_address && (domain != PYTHON_DOMAIN || address != thread->last_address))
        pt_memory_record_free(address, PT_ALLOCATOR_MALLOC);
    return next_untrack(domain, address);
}

bool pt_memory_hook_extensions(void)
{
    pt_got_patch_everywhere("PyTraceMalloc_Track", track, (void *)&next_track);
    pt_got_patch_everywhere("PyTraceMalloc_Untrack", untrack, (void *)&next_untrack);
    return pt_extensions_are_watched();
}
