/* Allocations and frees, with their addresses and sizes. */
#include "agent/sources/memory.h"

#include "agent/sources/sources.h"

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

uint64_t *pt_memory_find_recent(uint64_t address, unsigned skipped, uint64_t *size)
{
    const struct pt_cursor *cursor = pt_cursor;
    uint32_t count = (uint32_t)cursor->state;
    if (count <= skipped)
        return NULL;
    uint64_t *words = cursor->slot->words, *event = &words[count - 1 - skipped];
    uint32_t tag = (uint32_t)*event;
    if (pt_tag_op(tag) != PT_OP_EXTENDED || pt_tag_type(tag) != PT_EVENT_ALLOCATE)
        return NULL;
    /* Payload fills the slot from its end down. */
    size_t last_word = PT_LIVE_SLOT_WORDS - cursor->payload_count + 2 * (size_t)skipped;
    *size = words[last_word];
    return words[last_word + 1] == address ? event : NULL;
}

static void start(bool main_interpreter)
{
    pt_memory_wrap_callbacks();
    if (!main_interpreter)
        return; /* the allocators are the whole process's */
    if (!pt_memory_hook_allocators()) {
        pt_record_note(PT_NOTE_LOSS, "memory is not recorded: cannot hook Python's allocators");
        return;
    }
    if (!pt_memory_hook_extensions())
        pt_record_note(PT_NOTE_LOSS, "memory that extensions allocate themselves, such as NumPy's "
                                     "array data, is not recorded: cannot see them being loaded");
    atomic_store(&pt_memory_is_on, true);
}

static void stop(void)
{
    if (atomic_exchange(&pt_memory_is_on, false) && !pt_memory_unhook_allocators())
        pt_record_note(PT_NOTE_LOSS, "allocations are missing: Python's allocators were replaced");
}

const struct pt_source_plugin pt_source_memory = {
    .source = PT_SOURCE_MEMORY,
    .start = start,
    .stop = stop,
};
