#include "agent/sources/waits/locks/methods.h"

#include "agent/cpython/patch.h"
#include "agent/record/record.h"
#include "agent/sources/waits/locks/blocking.h"
#include "agent/sources/waits/locks/callers.h"
#include "agent/sources/waits/locks/waiters.h"

#include <sys/syscall.h>
#include <unistd.h>

/* The methods' conventions differ between versions. None has more than five arguments, and all of
 * those are passed in registers, so a wrapper can pass them on without knowing which are in use. */
#define PARAMETERS PyObject *self, void *second, void *third, void *fourth, void *fifth
#define ARGUMENTS self, second, third, fourth, fifth
typedef PyObject *method(PARAMETERS);

#define INLINED static inline __attribute__((always_inline))

static PT_THREAD_LOCAL uint32_t own_tid;

uint32_t pt_lock_own_tid(void)
{
    if (PT_UNLIKELY(!own_tid))
        own_tid = (uint32_t)syscall(SYS_gettid);
    return own_tid;
}

void pt_lock_forget_tid(void)
{
    own_tid = 0;
}

INLINED PyObject *call_blocking(method *real, enum pt_lock_use use, PARAMETERS)
{
    /* A signal handler may take another lock while this call waits. */
    uintptr_t outer = pt_lock_intent.acquiring;
    pt_lock_intent.acquiring = (uintptr_t)self | use;
    PyObject *result = real(ARGUMENTS);
    pt_lock_intent.acquiring = outer;
    if (PT_UNLIKELY(pt_lock_intent.is_spinning))
        pt_lock_end_spinning();
    return result;
}

INLINED void note_taken(PyObject *self, enum pt_lock_use use)
{
    struct pt_lock *lock = pt_lock_find(self) ?: pt_lock_add(self, NULL);
    if (PT_UNLIKELY(!lock || (use != PT_USE_RLOCK && lock->is_signal)))
        return;
    uint64_t owner = pt_holder(pt_lock_own_tid(), 0,
                               use == PT_USE_LOCK_ACQUIRE ? PT_HOLD_ACQUIRED : PT_HOLD_OWNED);
    if (use == PT_USE_RLOCK) {
        bool is_again = atomic_load_explicit(&lock->owner, memory_order_relaxed) == owner;
        lock->depth = is_again ? lock->depth + 1 : 1;
    }
    atomic_store_explicit(&lock->owner, owner, memory_order_relaxed);
    if (PT_UNLIKELY(pt_waiters_may_exist(self)))
        pt_waiters_tell_taken(self);
}

INLINED PyObject *acquire(method *real, enum pt_lock_use use, PARAMETERS)
{
    PyObject *result = call_blocking(real, use, ARGUMENTS);
    if (PT_LIKELY(result == pt_py._Py_TrueStruct))
        note_taken(self, use);
    return result;
}

/* Condition.wait takes its RLock back with this, at a depth that is not known here. */
INLINED PyObject *restore(method *real, enum pt_lock_use use, PARAMETERS)
{
    PyObject *result = call_blocking(real, use, ARGUMENTS);
    if (result)
        note_taken(self, use);
    return result;
}

static __attribute__((noinline)) PyObject *wake_and_call(PARAMETERS, method *real)
{
    const struct pt_lock *lock = pt_lock_find(self);
    if (pt_record_generation())
        pt_waiters_tell_released(
            self, lock && lock->is_signal ? PT_RELEASE_SIGNAL : PT_RELEASE_LOCK, pt_lock_caller());
    return real(ARGUMENTS);
}

/* The owner is cleared before the real call, after which the lock may be another thread's. */
INLINED PyObject *let_go(method *real, struct pt_lock *lock, PARAMETERS)
{
    pt_lock_intent.last_released = lock ? lock->description : NULL;
    if (lock)
        atomic_store_explicit(&lock->owner, 0, memory_order_relaxed);
    if (PT_UNLIKELY(pt_waiters_may_exist(self)))
        return wake_and_call(ARGUMENTS, real);
    return real(ARGUMENTS);
}

INLINED bool is_ours(const struct pt_lock *lock)
{
    uint64_t owner = atomic_load_explicit(&lock->owner, memory_order_relaxed);
    return !owner || pt_holder_tid(owner) == own_tid;
}

INLINED PyObject *release(method *real, enum pt_lock_use use, PARAMETERS)
{
    struct pt_lock *lock = pt_lock_find(self);
    if (PT_LIKELY(lock) && use == PT_USE_RLOCK && is_ours(lock) && lock->depth > 1) {
        lock->depth--;
        return real(ARGUMENTS);
    }
    if (PT_LIKELY(lock) && use != PT_USE_RLOCK && PT_UNLIKELY(!is_ours(lock)))
        lock->is_signal = true;
    return let_go(real, lock, ARGUMENTS);
}

INLINED PyObject *release_wholly(method *real, enum pt_lock_use use, PARAMETERS)
{
    (void)use;
    return let_go(real, pt_lock_find(self), ARGUMENTS);
}

INLINED PyObject *send_signal(method *real, enum pt_lock_use use, PARAMETERS)
{
    (void)use;
    if (PT_UNLIKELY(pt_waiters_may_exist(self)) && pt_record_generation())
        pt_waiters_tell_released(self, PT_RELEASE_SIGNAL, pt_lock_caller());
    return real(ARGUMENTS);
}

static PyObject *note_made(PyObject *object, enum pt_lock_use use)
{
    /* allocate_lock may have called the type's allocator, which has noted the lock already. */
    if (!object || !pt_cursor->generation || pt_lock_find(object))
        return object;
    const char *description = pt_lock_describe_new(pt_lock_use_name(use), pt_condition_sleeper);
    struct pt_lock *lock = pt_lock_add(object, description);
    if (lock)
        lock->is_signal = description == pt_condition_sleeper;
    return object;
}

INLINED PyObject *make(method *real, enum pt_lock_use use, PARAMETERS)
{
    return note_made(real(ARGUMENTS), use);
}

INLINED PyObject *destroy(method *real, enum pt_lock_use use, PARAMETERS)
{
    (void)use;
    pt_lock_remove(self);
    return real(ARGUMENTS);
}

#define WRAPPER(name, behaviour, use)                                                              \
    static method *real_##name;                                                                    \
    static PyObject *name(PARAMETERS)                                                              \
    {                                                                                              \
        return behaviour(real_##name, use, ARGUMENTS);                                             \
    }

WRAPPER(allocate_lock, make, PT_USE_LOCK_WITH)
WRAPPER(lock_alloc, make, PT_USE_LOCK_WITH)
WRAPPER(lock_dealloc, destroy, PT_USE_LOCK_WITH)
WRAPPER(lock_acquire, acquire, PT_USE_LOCK_ACQUIRE)
WRAPPER(lock_release, release, PT_USE_LOCK_ACQUIRE)
WRAPPER(lock_enter, acquire, PT_USE_LOCK_WITH)
WRAPPER(lock_exit, release, PT_USE_LOCK_WITH)
WRAPPER(lock_reinit, release_wholly, PT_USE_LOCK_WITH)
WRAPPER(rlock_alloc, make, PT_USE_RLOCK)
WRAPPER(rlock_dealloc, destroy, PT_USE_RLOCK)
WRAPPER(rlock_acquire, acquire, PT_USE_RLOCK)
WRAPPER(rlock_release, release, PT_USE_RLOCK)
WRAPPER(rlock_enter, acquire, PT_USE_RLOCK)
WRAPPER(rlock_exit, release, PT_USE_RLOCK)
WRAPPER(rlock_restore, restore, PT_USE_RLOCK)
WRAPPER(rlock_save, release_wholly, PT_USE_RLOCK)
WRAPPER(rlock_reinit, release_wholly, PT_USE_RLOCK)
WRAPPER(queue_alloc, make, PT_USE_SIMPLE_QUEUE)
WRAPPER(queue_dealloc, destroy, PT_USE_SIMPLE_QUEUE)
WRAPPER(queue_get, call_blocking, PT_USE_SIMPLE_QUEUE)
WRAPPER(queue_put, send_signal, PT_USE_SIMPLE_QUEUE)
WRAPPER(queue_put_nowait, send_signal, PT_USE_SIMPLE_QUEUE)
WRAPPER(semaphore_alloc, make, PT_USE_SEMAPHORE)
WRAPPER(semaphore_dealloc, destroy, PT_USE_SEMAPHORE)
WRAPPER(semaphore_acquire, call_blocking, PT_USE_SEMAPHORE)
WRAPPER(semaphore_release, send_signal, PT_USE_SEMAPHORE)
WRAPPER(semaphore_enter, call_blocking, PT_USE_SEMAPHORE)
WRAPPER(semaphore_exit, send_signal, PT_USE_SEMAPHORE)

/* The last two arguments of a patch. */
#define WITH(wrapper) wrapper, (void *)&real_##wrapper

/* In each of these, nothing is noted about an object unless its end will be seen too. */
static void wrap_lock(PyObject *type, PyObject *module)
{
    if (!pt_patch_type_slot(type, PT_TYPE_DEALLOC, WITH(lock_dealloc)) ||
        !pt_patch_method(type, "release", WITH(lock_release)) ||
        !pt_patch_method(type, "__exit__", WITH(lock_exit)))
        return;
    pt_patch_method(type, "release_lock", WITH(lock_release));
    pt_patch_method(type, "_at_fork_reinit", WITH(lock_reinit));
    pt_patch_method(type, "acquire", WITH(lock_acquire));
    pt_patch_method(type, "acquire_lock", WITH(lock_acquire));
    pt_patch_method(type, "__enter__", WITH(lock_enter));
    pt_patch_type_slot(type, PT_TYPE_ALLOC, WITH(lock_alloc));
    PyObject *factory = pt_python_attribute(module, "allocate_lock");
    pt_patch_builtin(factory, PT_METH_NOARGS, WITH(allocate_lock));
    pt_py.Py_DecRef(factory);
}

static void wrap_rlock(PyObject *type)
{
    if (!pt_patch_type_slot(type, PT_TYPE_DEALLOC, WITH(rlock_dealloc)) ||
        !pt_patch_method(type, "release", WITH(rlock_release)) ||
        !pt_patch_method(type, "__exit__", WITH(rlock_exit)))
        return;
    pt_patch_method(type, "_release_save", WITH(rlock_save));
    pt_patch_method(type, "_at_fork_reinit", WITH(rlock_reinit));
    pt_patch_method(type, "acquire", WITH(rlock_acquire));
    pt_patch_method(type, "__enter__", WITH(rlock_enter));
    pt_patch_method(type, "_acquire_restore", WITH(rlock_restore));
    pt_patch_type_slot(type, PT_TYPE_ALLOC, WITH(rlock_alloc));
}

void pt_lock_wrap_thread_module(PyObject *module)
{
    PyObject *lock = pt_python_attribute(module, "LockType");
    PyObject *rlock = pt_python_attribute(module, "RLock");
    wrap_lock(lock, module);
    wrap_rlock(rlock);
    PT_PYTHON_RELEASE(lock, rlock);
}

void pt_lock_wrap_queue_module(PyObject *module)
{
    PyObject *type = pt_python_attribute(module, "SimpleQueue");
    if (pt_patch_method(type, "get", WITH(queue_get)) &&
        pt_patch_type_slot(type, PT_TYPE_DEALLOC, WITH(queue_dealloc))) {
        pt_patch_method(type, "put", WITH(queue_put));
        pt_patch_method(type, "put_nowait", WITH(queue_put_nowait));
        pt_patch_type_slot(type, PT_TYPE_ALLOC, WITH(queue_alloc));
    }
    pt_py.Py_DecRef(type);
}

void pt_lock_wrap_multiprocessing_module(PyObject *module)
{
    PyObject *type = pt_python_attribute(module, "SemLock");
    if (pt_patch_method(type, "acquire", WITH(semaphore_acquire)) &&
        pt_patch_type_slot(type, PT_TYPE_DEALLOC, WITH(semaphore_dealloc))) {
        pt_patch_method(type, "release", WITH(semaphore_release));
        pt_patch_method(type, "__enter__", WITH(semaphore_enter));
        pt_patch_method(type, "__exit__", WITH(semaphore_exit));
        pt_patch_type_slot(type, PT_TYPE_ALLOC, WITH(semaphore_alloc));
        pt_lock_follow_blocking((void *)real_semaphore_acquire);
    }
    pt_py.Py_DecRef(type);
}
