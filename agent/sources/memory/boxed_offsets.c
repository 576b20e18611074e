#include "agent/sources/memory/boxed_offsets.h"

#include "agent/cpython/api.h"
#include "agent/hooks/monitoring.h"
#include "agent/sources/memory/blocks.h"

/* The calling thread's last event, or the one before `skipped` more allocations, if it is still in
 * the buffer and allocates this address; else NULL. */
static uint64_t *find_recent(uint64_t address, unsigned skipped)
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
    return words[last_word + 1] == address ? event : NULL;
}

static bool withdraw(PyObject *integer, unsigned skipped)
{
    uint64_t *event = find_recent((uintptr_t)integer, skipped);
    if (event) {
        *event = (*event & ~(uint64_t)UINT32_MAX) | pt_tag_extended(PT_EVENT_WITHDRAWN, 2, 0);
        pt_memory_add_own((uintptr_t)integer);
    }
    return event;
}

static void withdraw_integers(const char *event, PyObject *const *arguments, size_t count)
{
    bool withdrawn = count >= 2 && withdraw(arguments[1], 0);
    /* A jump also has an integer for its target, which is made first. */
    if (count >= 3 && !strcmp(event, "JUMP"))
        withdraw(arguments[2], withdrawn);
}

void pt_memory_hide_boxed_offsets(void)
{
    if (pt_py.quirks.allocates_callback_integers)
        pt_monitoring_observe(withdraw_integers);
}
