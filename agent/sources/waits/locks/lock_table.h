/* What is known of each living lock, by its address: where it was made, and who holds it. The table
 * has a fixed size and takes no lock. A lock that finds no room is simply not known. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PT_LOCK_TABLE_BITS 14
#define PT_LOCK_TABLE_PROBES 8

struct pt_lock {
    const void *_Atomic object; /* NULL in a free place */
    const char *description;    /* or NULL */
    /* These are written by the thread that takes or releases the lock. Waiters read `owner`. */
    _Atomic uint64_t owner; /* a holder as in format/trace/holder.h, without a function; or 0 */
    uint32_t depth;         /* how often the owner has taken it */
    bool is_signal;         /* a thread that had not taken it has released it */
};

extern struct pt_lock pt_locks[(1 << PT_LOCK_TABLE_BITS) + PT_LOCK_TABLE_PROBES];

static inline size_t pt_lock_hash(const void *object)
{
    return (uint32_t)(uintptr_t)object * 0x9e3779b1u >> (32 - PT_LOCK_TABLE_BITS);
}

/* NULL if it is not known. */
static inline struct pt_lock *pt_lock_find(const void *object)
{
    struct pt_lock *lock = &pt_locks[pt_lock_hash(object)];
    for (int i = 0; i < PT_LOCK_TABLE_PROBES; i++, lock++)
        if (__builtin_expect(atomic_load_explicit(&lock->object, memory_order_relaxed) == object,
                             1))
            return lock;
    return NULL;
}

/* For a lock that is not known yet. NULL if there is no room. */
struct pt_lock *pt_lock_add(const void *object, const char *description);

void pt_lock_remove(const void *object);
