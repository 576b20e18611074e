/* What the parts of the memory source share. Its hooks run on any thread, with or without the GIL,
 * and call no Python. */
#pragma once

#include "agent/own_work.h"
#include "agent/record/record.h"

#define PT_MEMORY_OWN_BLOCKS 8

struct pt_memory_thread {
    bool in_allocator; /* a large block passes through two domains, and only the first records it */
    uint8_t reached_hooks; /* a bit for each domain whose hook passed on a `malloc` unrecorded */
    /* The agent's latest blocks since the program's last, whose frees are left out too. */
    unsigned own_count;
    uint64_t own_blocks[PT_MEMORY_OWN_BLOCKS];
};

extern PT_THREAD_LOCAL struct pt_memory_thread pt_memory_thread;

/* A hook can't always be taken out again, so each asks this first. */
extern atomic_bool pt_memory_is_on;

void pt_memory_add_own(uint64_t address);
bool pt_memory_remove_own(uint64_t address);

static inline void pt_memory_record_allocation(uint64_t address, uint64_t size,
                                               enum pt_allocator allocator)
{
    if (PT_UNLIKELY(!atomic_load_explicit(&pt_memory_is_on, memory_order_relaxed)))
        return;
    if (PT_UNLIKELY(pt_own_work_depth)) {
        pt_memory_add_own(address);
        return;
    }
    pt_memory_thread.own_count = 0;
    pt_record_event(PT_EVENT_ALLOCATE, allocator, (const uint64_t[]){address, size}, 2);
}

/* The agent's own work can free the program's blocks, so this records during it too. */
static inline void pt_memory_record_free(uint64_t address, enum pt_allocator allocator)
{
    if (PT_UNLIKELY(!atomic_load_explicit(&pt_memory_is_on, memory_order_relaxed)) ||
        (PT_UNLIKELY(pt_memory_thread.own_count) && pt_memory_remove_own(address)))
        return;
    pt_record_event(PT_EVENT_FREE, allocator, &address, 1);
}

/* The calling thread's last event, or the one before `skipped` more allocations, if it is still in
 * the buffer and allocates this address; else NULL. It sets `size` to the block's. */
uint64_t *pt_memory_find_recent(uint64_t address, unsigned skipped, uint64_t *size);

/* memory_allocators.c: Python's three domains. */
bool pt_memory_hook_allocators(void);
/* False if someone else had taken the hooks out. */
bool pt_memory_unhook_allocators(void);

/* memory_extensions.c: blocks that extensions report to tracemalloc. False if it can't be done. */
bool pt_memory_hook_extensions(void);

/* memory_callbacks.c: integers that the current interpreter makes only to call the agent. */
void pt_memory_wrap_callbacks(void);
