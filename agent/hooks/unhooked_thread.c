#include "agent/hooks/unhooked_thread.h"

#include "agent/cpython/api.h"
#include "agent/cpython/gil_state.h"
#include "agent/cpython/patch.h"
#include "agent/record/record.h"

static struct pt_gil *gil;
static int (*real_lock)(pthread_mutex_t *), (*real_unlock)(pthread_mutex_t *);

static PT_THREAD_LOCAL struct {
    pthread_mutex_t *gil_mutex; /* NULL unless the thread is running unhooked */
    void **address;
    const struct pt_frame_hook *hook;
    const void *thread_state;
    bool holds_gil;
} self;

static void take_hook_out(void)
{
    self.holds_gil = true;
    if (*self.address == self.hook->ours)
        *self.address = self.hook->replaced;
}

static void put_hook_back(void)
{
    self.holds_gil = false;
    if (self.hook->ours && *self.address == self.hook->replaced)
        *self.address = self.hook->ours;
}

/* A thread that holds the GIL locks its mutex only to give it up. */
static int lock(pthread_mutex_t *mutex)
{
    if (PT_UNLIKELY(mutex == self.gil_mutex) && self.holds_gil) {
        self.thread_state = gil->last_holder;
        put_hook_back();
    }
    return real_lock(mutex);
}

static int unlock(pthread_mutex_t *mutex)
{
    if (PT_UNLIKELY(mutex == self.gil_mutex) && gil->locked > 0 &&
        gil->last_holder == self.thread_state)
        take_hook_out();
    return real_unlock(mutex);
}

static bool watch_gil(void)
{
    char *runtime = pt_python_symbol("_PyRuntime");
    gil = runtime ? (struct pt_gil *)(runtime + pt_py.layout.runtime_gil) : NULL;
    return gil && gil->locked == 1 &&
           pt_patch_imported_function("pthread_mutex_lock", lock, (void *)&real_lock) &&
           pt_patch_imported_function("pthread_mutex_unlock", unlock, (void *)&real_unlock);
}

void pt_unhooked_thread_begin(void **address, const struct pt_frame_hook *hook)
{
    static bool was_tried, is_watched;
    if (!was_tried && !(is_watched = watch_gil()))
        pt_record_note(PT_NOTE_LOSS, "other threads' calls are missing during deep recursion: this "
                                     "build of Python does not take the GIL in the expected way");
    was_tried = true;
    self.gil_mutex = is_watched ? &gil->state.mutex : NULL;
    self.address = address;
    self.hook = hook;
    take_hook_out();
}

void pt_unhooked_thread_end(void)
{
    if (self.address)
        put_hook_back();
    self.address = NULL;
    self.gil_mutex = NULL;
}
