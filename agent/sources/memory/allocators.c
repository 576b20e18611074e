#include "agent/sources/memory/allocators.h"

#include "agent/cpython/api.h"
#include "agent/sources/memory/blocks.h"

/* PyMemAllocatorDomain and PyMemAllocatorEx. */
enum domain {
    RAW,
    MEM,
    OBJ,
    DOMAIN_COUNT
};

struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

static void (*get_allocator)(enum domain, struct allocator *);
static void (*set_allocator)(enum domain, struct allocator *);

/* The hooks ignore their context, and keep that of the allocator which they wrap. So a thread that
 * allocates while they are being put in or taken out may see any mixture of the two. */
static struct allocator wrapped[DOMAIN_COUNT];

static inline void *finish(void *block, size_t size, enum pt_allocator kind)
{
    if (PT_LIKELY(block))
        pt_memory_record_allocation((uintptr_t)block, size, kind);
    pt_memory_thread.last_address = (uintptr_t)block;
    pt_memory_thread.last_size = size;
    pt_memory_thread.last_moved_from = 0;
    pt_memory_thread.in_allocator = false;
    return block;
}

static inline void *hook_malloc(const struct allocator *next, size_t size)
{
    if (pt_memory_thread.in_allocator) {
        pt_memory_thread.reached_hooks |= 1u << (next - wrapped);
        return next->malloc(next->context, size);
    }
    pt_memory_thread.in_allocator = true;
    return finish(next->malloc(next->context, size), size, PT_ALLOCATOR_MALLOC);
}

static inline void *hook_calloc(const struct allocator *next, size_t count, size_t size)
{
    if (pt_memory_thread.in_allocator)
        return next->calloc(next->context, count, size);
    pt_memory_thread.in_allocator = true;
    return finish(next->calloc(next->context, count, size), count * size, PT_ALLOCATOR_CALLOC);
}

/* The old block's free can be recorded only after realloc has succeeded. Readers allow for that. */
static inline void *hook_realloc(const struct allocator *next, void *block, size_t size)
{
    if (pt_memory_thread.in_allocator)
        return next->realloc(next->context, block, size);
    pt_memory_thread.in_allocator = true;
    uintptr_t address = (uintptr_t)block;
    void *moved = next->realloc(next->context, block, size);
    if (moved && address)
        pt_memory_record_free(address, PT_ALLOCATOR_REALLOC);
    finish(moved, size, PT_ALLOCATOR_REALLOC);
    pt_memory_thread.last_moved_from = address;
    return moved;
}

static inline void hook_free(const struct allocator *next, void *block)
{
    if (pt_memory_thread.in_allocator || !block) {
        next->free(next->context, block);
        return;
    }
    pt_memory_thread.in_allocator = true;
    pt_memory_thread.last_address = 0;
    pt_memory_record_free((uintptr_t)block, PT_ALLOCATOR_MALLOC);
    next->free(next->context, block);
    pt_memory_thread.in_allocator = false;
}

#define DEFINE_HOOKS(prefix, domain)                                                               \
    static void *prefix##_malloc(void *context, size_t size)                                       \
    {                                                                                              \
        (void)context;                                                                             \
        return hook_malloc(&wrapped[domain], size);                                                \
    }                                                                                              \
    static void *prefix##_calloc(void *context, size_t count, size_t size)                         \
    {                                                                                              \
        (void)context;                                                                             \
        return hook_calloc(&wrapped[domain], count, size);                                         \
    }                                                                                              \
    static void *prefix##_realloc(void *context, void *block, size_t size)                         \
    {                                                                                              \
        (void)context;                                                                             \
        return hook_realloc(&wrapped[domain], block, size);                                        \
    }                                                                                              \
    static void prefix##_free(void *context, void *block)                                          \
    {                                                                                              \
        (void)context;                                                                             \
        hook_free(&wrapped[domain], block);                                                        \
    }

DEFINE_HOOKS(raw, RAW)
DEFINE_HOOKS(mem, MEM)
DEFINE_HOOKS(obj, OBJ)

static const struct allocator hooks[DOMAIN_COUNT] = {
    [RAW] = {NULL, raw_malloc, raw_calloc, raw_realloc, raw_free},
    [MEM] = {NULL, mem_malloc, mem_calloc, mem_realloc, mem_free},
    [OBJ] = {NULL, obj_malloc, obj_calloc, obj_realloc, obj_free},
};

/* Where tracemalloc keeps the allocator that it wraps, if it is on top; else NULL. Stopping it puts
 * that one back, so the hooks must go beneath it. Its three contexts point into one struct. */
static struct allocator *beneath_tracemalloc(enum domain domain)
{
    int (*untrack)(unsigned, uintptr_t) = pt_python_symbol("PyTraceMalloc_Untrack");
    struct allocator top[DOMAIN_COUNT];
    for (enum domain each = RAW; each < DOMAIN_COUNT; each++)
        get_allocator(each, &top[each]);
    uintptr_t first = (uintptr_t)top[MEM].context;
    bool is_on_top = (uintptr_t)top[RAW].context == first + sizeof *top &&
                     (uintptr_t)top[OBJ].context == first + 2 * sizeof *top;
    /* Untracking a null address succeeds only while tracemalloc is tracing. */
    return is_on_top && untrack && !untrack(0, 0) ? top[domain].context : NULL;
}

static struct allocator read_allocator(enum domain domain)
{
    struct allocator top, *beneath = beneath_tracemalloc(domain);
    get_allocator(domain, &top);
    return beneath ? *beneath : top;
}

static void write_allocator(enum domain domain, struct allocator allocator)
{
    struct allocator *beneath = beneath_tracemalloc(domain);
    if (beneath)
        *beneath = allocator;
    else
        set_allocator(domain, &allocator);
}

/* A hook outlives a stop if another tool has wrapped it, and some versions keep it across a
 * finalization. Wrapping it again would make a loop. */
static bool is_hooked(enum domain domain)
{
    struct allocator top = read_allocator(domain);
    if (!wrapped[domain].malloc || top.malloc == hooks[domain].malloc)
        return wrapped[domain].malloc;
    pt_memory_thread.in_allocator = true;
    pt_memory_thread.reached_hooks = 0;
    void *probe = top.malloc(top.context, 1);
    top.free(top.context, probe);
    pt_memory_thread.in_allocator = false;
    return pt_memory_thread.reached_hooks & 1u << domain;
}

bool pt_memory_hook_allocators(void)
{
    get_allocator = pt_python_symbol("PyMem_GetAllocator");
    set_allocator = pt_python_symbol("PyMem_SetAllocator");
    if (!get_allocator || !set_allocator)
        return false;
    for (enum domain domain = RAW; domain < DOMAIN_COUNT; domain++) {
        if (is_hooked(domain))
            continue;
        struct allocator hook = hooks[domain];
        wrapped[domain] = read_allocator(domain);
        hook.context = wrapped[domain].context;
        write_allocator(domain, hook);
    }
    return true;
}

bool pt_memory_unhook_allocators(void)
{
    bool were_hooked = true;
    for (enum domain domain = RAW; domain < DOMAIN_COUNT; domain++) {
        were_hooked &= is_hooked(domain);
        if (read_allocator(domain).malloc == hooks[domain].malloc)
            write_allocator(domain, wrapped[domain]);
    }
    return were_hooked;
}
