#include "agent/os/mappings.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

static atomic_bool kernel_cannot_wipe; /* before Linux 4.14 */

void *pt_mapping_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *pt_mapping_new_wiped_on_fork(size_t size)
{
    void *memory = pt_mapping_new(size);
    if (memory && madvise(memory, size, MADV_WIPEONFORK))
        kernel_cannot_wipe = true;
    return memory;
}

void pt_mapping_hide_from_children(void *memory, size_t size)
{
    if (!kernel_cannot_wipe)
        madvise(memory, size, MADV_DONTFORK);
}

void pt_mapping_blank(void *memory, size_t size)
{
    /* If this fails, the old mapping stays, which only wastes its space. */
    (void)!mmap(memory, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0);
}

void *pt_mapping_move(void *memory, size_t size, void *place)
{
    void *moved = memory && place ? mremap(memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place)
                                  : MAP_FAILED;
    return moved == MAP_FAILED ? memory : moved;
}
