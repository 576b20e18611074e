#include "agent/hooks/native_stack.h"

#include "agent/cpython/api.h"
#include "agent/cpython/got.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define BYTES_PER_CALL 640 /* an upper bound for a traced call in 3.11 */
#define GROWTH_MAX (1024 * MIB)
#define MAIN_STEP (16 * MIB)
#define MAIN_GUARD MIB
#define THREAD_RESERVE_MIN (16 * KIB)
#define THREAD_RESERVE_MAX (2 * MIB)

PT_THREAD_LOCAL uintptr_t pt_native_stack_floor = UINTPTR_MAX;

static PT_THREAD_LOCAL struct {
    uintptr_t end; /* the lowest address */
    bool can_grow;
} stack;

static size_t main_size, main_growth;

static size_t clamp(size_t value, size_t least, size_t most)
{
    return value < least ? least : value > most ? most : value;
}

static bool inlines_calls(void)
{
    return pt_py.layout.hook == PT_HOOK_EVAL_INLINING;
}

/* pthread_getattr_np would parse /proc/self/maps for the main thread, at every start-up. */
static bool measure_main_stack(uintptr_t position)
{
    uintptr_t top = getauxval(AT_EXECFN);
    struct rlimit limit;
    if (syscall(SYS_gettid) != getpid() || position > top || getrlimit(RLIMIT_STACK, &limit) ||
        top - position > limit.rlim_cur)
        return false;
    main_size = limit.rlim_cur < top ? limit.rlim_cur : 0;
    stack.end = main_size ? top - main_size : 0;
    stack.can_grow = true;
    pt_native_stack_floor = stack.end + main_size / 4 * 3;
    return true;
}

static void measure_stack(uintptr_t position)
{
    pthread_attr_t attributes;
    void *end;
    size_t size;
    pt_native_stack_floor = 0;
    if (measure_main_stack(position) || pthread_getattr_np(pthread_self(), &attributes))
        return;
    if (!pthread_attr_getstack(&attributes, &end, &size)) {
        stack.end = (uintptr_t)end;
        pt_native_stack_floor = stack.end + clamp(size / 4, THREAD_RESERVE_MIN, THREAD_RESERVE_MAX);
    }
    pthread_attr_destroy(&attributes);
}

static uintptr_t lowest_mapped_page(uintptr_t position)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = position & -page_size;
    unsigned char resident;
    while (page - page_size >= stack.end && !mincore((void *)(page - page_size), 1, &resident))
        page -= page_size;
    return page;
}

/* Maps memory right below the main stack. Unlike raising RLIMIT_STACK, this works under a hard
 * limit, and no child inherits it. */
static bool grow_main_stack(uintptr_t position)
{
    size_t step = MAIN_STEP + (main_size & -MIB), size = step + MAIN_GUARD;
    if (main_growth >= (inlines_calls() ? GROWTH_MAX : 1))
        return false;
    uintptr_t end = main_growth ? stack.end : lowest_mapped_page(position);
    void *wanted = (void *)(end - size);
    void *mapped =
        mmap(wanted, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | MAP_FIXED_NOREPLACE, -1, 0);
    if (mapped == MAP_FAILED)
        return false;
    munmap(mapped, mapped == wanted ? MAIN_GUARD : size);
    if (mapped != wanted)
        return false;
    stack.end = end - step;
    main_growth += step;
    return true;
}

bool pt_native_stack_make_room(uintptr_t position)
{
    int saved_errno = errno;
    if (pt_native_stack_floor == UINTPTR_MAX)
        measure_stack(position);
    /* Below the end lies some other stack, such as a C coroutine's, of which nothing is known. */
    bool is_low = position < pt_native_stack_floor && position >= stack.end;
    if (is_low && stack.can_grow) {
        stack.can_grow = grow_main_stack(position);
        pt_native_stack_floor = stack.end + main_size / 4 * (stack.can_grow ? 3 : 1);
        is_low = position < pt_native_stack_floor;
    }
    errno = saved_errno;
    return !is_low;
}

static int (*real_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static size_t enlarged_size(size_t size)
{
    PyThreadState *running = pt_py.PyThreadState_GetUnchecked();
    if (!running || running != pt_py.PyGILState_GetThisThreadState())
        return size; /* the recursion limit can only be read with the GIL */
    size_t calls = (size_t)pt_py.Py_GetRecursionLimit() * BYTES_PER_CALL;
    if (calls <= size / 4)
        return size;
    size += inlines_calls() ? clamp(calls, 0, GROWTH_MAX) : size / 2;
    return size + clamp(size / 3, THREAD_RESERVE_MIN, THREAD_RESERVE_MAX);
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*start)(void *), void *argument)
{
    /* They are the interpreter's own local variable. */
    pthread_attr_t *changeable = (pthread_attr_t *)attributes;
    size_t size, enlarged;
    if (attributes && !pthread_attr_getstacksize(attributes, &size) &&
        (enlarged = enlarged_size(size)) > size &&
        !pthread_attr_setstacksize(changeable, enlarged)) {
        if (!real_create(thread, attributes, start, argument))
            return 0;
        pthread_attr_setstacksize(changeable, size);
    }
    return real_create(thread, attributes, start, argument);
}

void pt_native_stack_enlarge_threads(void)
{
    if (!real_create)
        pt_got_redirect(pt_py._PyEval_EvalFrameDefault, "pthread_create", create_thread,
                        (void **)&real_create);
}
