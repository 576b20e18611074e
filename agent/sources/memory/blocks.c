#include "agent/sources/memory/blocks.h"

PT_THREAD_LOCAL struct pt_memory_thread pt_memory_thread;
atomic_bool pt_memory_is_on;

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
