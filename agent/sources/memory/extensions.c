/* Blocks that an extension allocates itself and reports to tracemalloc, as NumPy does with array
 * data. Exporting those functions would lose to a static interpreter's own, so each extension's
 * calls are redirected as it is loaded. */
#include "agent/cpython/api.h"
#include "agent/os/got.h"
#include "agent/sources/memory/memory.h"

#include <dlfcn.h>
#include <errno.h>

#define PYTHON_DOMAIN 0
#define TRACK_NAME "PyTraceMalloc_Track"
#define UNTRACK_NAME "PyTraceMalloc_Untrack"

static int (*next_track)(unsigned domain, uintptr_t address, size_t size);
static int (*next_untrack)(unsigned domain, uintptr_t address);
static void *(*next_dlsym)(void *library, const char *name);

/* An extension may take a block from Python's allocators, where it has been recorded, and then
 * report it too. NumPy 2.5 first takes it out of Python's domain, and after a `realloc` untracks
 * the old address. None of that is news. */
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

static void redirect_object(const void *address)
{
    pt_got_redirect(address, TRACK_NAME, track, (void **)&next_track);
    pt_got_redirect(address, UNTRACK_NAME, untrack, (void **)&next_untrack);
}

static bool is_entry_point(const char *name)
{
    return !strncmp(name, "PyInit", strlen("PyInit")) ||
           !strncmp(name, "PyModExport", strlen("PyModExport"));
}

/* The interpreter looks up an extension's entry point before any of its Python-facing code runs.
 * Wrapping dlopen instead would change where libraries are searched for. */
static void *find_symbol(void *library, const char *name)
{
    if (!atomic_load(&pt_memory_is_on) || !is_entry_point(name))
        return next_dlsym(library, name);
    void *address = next_dlsym(library, name);
    if (address) {
        int saved_errno = errno;
        redirect_object(address);
        dlerror();
        errno = saved_errno;
    }
    return address;
}

bool pt_memory_hook_extensions(void)
{
    pt_got_redirect_everywhere(TRACK_NAME, track, (void **)&next_track);
    pt_got_redirect_everywhere(UNTRACK_NAME, untrack, (void **)&next_untrack);
    bool hooked = pt_got_redirect(pt_python_symbol("PyMem_SetAllocator"), "dlsym", find_symbol,
                                  (void **)&next_dlsym);
    dlerror();
    return hooked;
}
