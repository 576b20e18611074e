/* Allocations and frees, with their addresses and sizes. */
#include "agent/sources/memory/memory.h"

#include "agent/sources/sources.h"

PT_THREAD_LOCAL struct pt_memory_thread pt_memory_thread;
atomic_bool pt_memory_is_on;
int (*pt_memory_is_finalizing)(void);
static bool is_started; /* and not stopped since */

void pt_memory_add_own(uint64_t address)
{
    struct pt_memory_thread *thread = &pt_memory_thread;
    if (thread->own_count == PT_MEMORY_OWN_BLOCKS)
        memmove(thread->own_blocks, thread->own_blocks + 1, --thread->own_count * sizeof address);
    thread->own_blocks[thread->own_count++] = address;
}

bool pt_memory_remove_own(uint64_t address)
{
    struct pt_memory_thread *thread = &pt_memory_thread;
    for (unsigned i = thread->own_count; i--;)
        if (thread->own_blocks[i] == address) {
            thread->own_blocks[i] = thread->own_blocks[--thread->own_count];
            return true;
        }
    return false;
}

/* Without the frees of an interpreter's end, its blocks stay in the trace. */
static void note_earlier_interpreter(void)
{
    if (is_started)
        pt_record_note(PT_NOTE_INFO,
                       "memory that a finalized interpreter held still counts as live");
    is_started = true;
}

static void start(bool main_interpreter)
{
    pt_memory_wrap_callbacks();
    if (!main_interpreter)
        return; /* the allocators are the whole process's */
    pt_memory_is_finalizing =
        pt_python_symbol(pt_py.layout.minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    if (!pt_memory_is_finalizing || !pt_memory_hook_allocators()) {
        pt_record_note(PT_NOTE_LOSS, "memory is not recorded: cannot hook Python's allocators");
        return;
    }
    if (!pt_memory_hook_extensions())
        pt_record_note(PT_NOTE_LOSS, "memory that extensions allocate themselves, such as NumPy's "
                                     "array data, is not recorded: cannot see them being loaded");
    note_earlier_interpreter();
    atomic_store(&pt_memory_is_on, true);
}

static void stop(void)
{
    is_started = false;
    if (atomic_exchange(&pt_memory_is_on, false) && !pt_memory_unhook_allocators())
        pt_record_note(PT_NOTE_LOSS, "allocations are missing: Python's allocators were replaced");
}

const struct pt_source pt_source_memory = {
    .source = PT_SOURCE_BIT(memory),
    .start = start,
    .stop = stop,
};
