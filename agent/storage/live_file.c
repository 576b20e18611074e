#include "agent/storage/live_file.h"

#include "agent/os/clock.h"
#include "agent/os/mappings.h"
#include "agent/storage/directory.h"
#include "format/trace/record.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

/* Python's own start-up records about this much. */
#define STARTUP_ENTRY_BYTES 16384
#define STARTUP_EVENT_BYTES 32768

/* A copy-on-write file system needs new space for a page that is stored to again, and on a full
 * disk that would be SIGBUS. */
static void overwrite_in_place(int fd)
{
    struct statfs disk;
    int flags;
    if (!fstatfs(fd, &disk) && (unsigned)disk.f_type == BTRFS_SUPER_MAGIC &&
        !ioctl(fd, FS_IOC_GETFLAGS, &flags)) {
        flags |= FS_NOCOW_FL;
        ioctl(fd, FS_IOC_SETFLAGS, &flags);
    }
}

static void *hide_from_children(void *memory, size_t size)
{
    if (memory)
        pt_mapping_hide_from_children(memory, size);
    return memory;
}

/* The new header reuses the address of an earlier recording's, which other threads may still read.
 */
static void place_header(struct pt_live_file *live, void *memory)
{
    memory = pt_mapping_move(memory, PT_LIVE_SLOTS_OFFSET, live->header);
    if (memory != live->header)
        live->header = memory;
    pt_mapping_hide_from_children(memory, PT_LIVE_SLOTS_OFFSET);
}

static void drop_unused_slot(struct pt_live_file *live)
{
    if (live->unused_slot)
        munmap(live->unused_slot, PT_LIVE_SLOT_SIZE);
    live->unused_slot = NULL;
}

bool pt_live_file_open_file(struct pt_live_file *live, char *path)
{
    if (!pt_guarded_file_create(&live->file, path, pt_directory_file_mode()))
        return false;
    overwrite_in_place(live->file.fd);
    /* Reserving the header and the slot together keeps them in one extent, which is faster to free.
     */
    uint8_t *memory = pt_guarded_file_append_mapped(&live->file, PT_LIVE_FIRST_SIZE);
    if (!memory) {
        pt_guarded_file_remove(&live->file);
        return false;
    }
    pt_guarded_file_cache_zeros(&live->file, 0, STARTUP_ENTRY_BYTES);
    pt_guarded_file_cache_zeros(&live->file, PT_LIVE_SLOTS_OFFSET, STARTUP_EVENT_BYTES);
    drop_unused_slot(live);
    live->unused_slot = hide_from_children(memory + PT_LIVE_SLOTS_OFFSET, PT_LIVE_SLOT_SIZE);
    place_header(live, memory);
    struct pt_live_header *header = live->header;
    memcpy(header->magic, PT_LIVE_MAGIC, sizeof header->magic);
    header->major = PT_FORMAT_MAJOR;
    header->minor = PT_FORMAT_MINOR;
    header->slot_size = PT_LIVE_SLOT_SIZE;
    header->trailer_size = sizeof(struct pt_live_trailer);
    header->unit_ns = PT_UNIT_NS;
    header->checksum = pt_checksum(header, offsetof(struct pt_live_header, checksum));
    return true;
}

bool pt_live_file_open_memory(struct pt_live_file *live)
{
    void *memory = pt_mapping_new(PT_LIVE_SLOTS_OFFSET);
    if (memory)
        place_header(live, memory);
    return memory;
}

void pt_live_file_remove_file(struct pt_live_file *live)
{
    drop_unused_slot(live);
    pt_guarded_file_remove(&live->file);
}

struct pt_live_slot *pt_live_file_add_file_slot(struct pt_live_file *live)
{
    struct pt_live_slot *slot = live->unused_slot;
    live->unused_slot = NULL;
    if (!slot)
        slot = hide_from_children(pt_guarded_file_append_mapped(&live->file, PT_LIVE_SLOT_SIZE),
                                  PT_LIVE_SLOT_SIZE);
    if (slot)
        atomic_fetch_add(&live->header->slot_count, 1);
    return slot;
}

struct pt_live_slot *pt_live_file_add_memory_slot(void)
{
    return hide_from_children(pt_mapping_new(PT_LIVE_SLOT_SIZE), PT_LIVE_SLOT_SIZE);
}

bool pt_live_file_add_pending(struct pt_live_file *live, const struct pt_entry *entry,
                              size_t keep_free)
{
    size_t used = pt_live_file_pending_size(live);
    if (used + pt_entry_bound(entry) + keep_free > PT_LIVE_ENTRIES_CAPACITY)
        return false;
    size_t size = pt_entry_encode(entry, pt_live_file_pending(live) + used);
    atomic_fetch_add(&live->header->entries_state, size);
    return true;
}

void pt_live_file_advance(_Atomic uint64_t *state)
{
    /* A full barrier: a reader that copies new data must find the new sequence when it rechecks. */
    atomic_exchange(state, pt_live_state((uint32_t)(atomic_load(state) >> 32) + 1, 0));
}
