#include "agent/record/memory.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

static atomic_bool kernel_cannot_wipe; /* before Linux 4.14 */

void *pt_memory_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *pt_memory_map_wiped_on_fork(size_t size)
{
    void *memory = pt_memory_map(size);
    if (memory && madvise(memory, size, MADV_WIPEONFORK))
        kernel_cannot_wipe = true;
    return memory;
}

void pt_memory_hide_from_children(void *memory, size_t size)
{
    if (!kernel_cannot_wipe)
        madvise(memory, size, MADV_DONTFORK);
}
