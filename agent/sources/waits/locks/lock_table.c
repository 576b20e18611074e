#include "agent/sources/waits/locks/lock_table.h"

struct pt_lock pt_locks[(1 << PT_LOCK_TABLE_BITS) + PT_LOCK_TABLE_PROBES];

struct pt_lock *pt_lock_add(const void *object, const char *description)
{
    struct pt_lock *lock = &pt_locks[pt_lock_hash(object)];
    for (int i = 0; i < PT_LOCK_TABLE_PROBES; i++, lock++) {
        const void *occupant = atomic_load_explicit(&lock->object, memory_order_relaxed);
        if (!occupant && atomic_compare_exchange_strong(&lock->object, &occupant, object)) {
            lock->description = description;
            return lock;
        }
    }
    return NULL;
}

void pt_lock_remove(const void *object)
{
    struct pt_lock *lock = pt_lock_find(object);
    if (!lock)
        return;
    atomic_store_explicit(&lock->owner, 0, memory_order_relaxed);
    lock->depth = 0;
    lock->is_signal = false;
    /* Pairs with the exchange in pt_lock_add. */
    atomic_store_explicit(&lock->object, NULL, memory_order_release);
}
