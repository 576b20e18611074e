#include "agent/storage/live_file.h"

#include "agent/os/clock.h"
#include "agent/os/mappings.h"
#include "format/trace/record.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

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

static void *hidden(void *memory, size_t size)
{
    if (memory)
        pt_mapping_hide_from_children(memory, size);
    return memory;
}

/* It takes the place of an earlier recording's header. */
static struct pt_live_header *place_header(struct pt_live_file *buffers, void *memory)
{
    memory = pt_mapping_move(memory, PT_LIVE_SLOTS_OFFSET, buffers->header);
    if (memory && memory != buffers->header)
        buffers->header = memory;
    return hidden(memory, PT_LIVE_SLOTS_OFFSET);
}

bool pt_live_file_open_file(struct pt_live_file *buffers, char *path)
{
    if (!pt_guarded_file_create(&buffers->file, path))
        return false;
    overwrite_in_place(buffers->file.fd);
    struct pt_live_header *header =
        place_header(buffers, pt_guarded_file_append_mapped(&buffers->file, PT_LIVE_SLOTS_OFFSET));
    if (!header) {
        pt_guarded_file_remove(&buffers->file);
        return false;
    }
    memcpy(header->magic, PT_LIVE_MAGIC, sizeof header->magic);
    header->major = PT_FORMAT_MAJOR;
    header->minor = PT_FORMAT_MINOR;
    header->slot_size = PT_LIVE_SLOT_SIZE;
    header->unit_ns = PT_UNIT_NS;
    header->checksum = pt_checksum(header, offsetof(struct pt_live_header, checksum));
    return true;
}

bool pt_live_file_open_memory(struct pt_live_file *buffers)
{
    return place_header(buffers, pt_mapping_new(PT_LIVE_SLOTS_OFFSET));
}

void pt_live_file_remove_file(struct pt_live_file *buffers)
{
    pt_guarded_file_remove(&buffers->file);
}

struct pt_live_slot *pt_live_file_add_file_slot(struct pt_live_file *buffers)
{
    struct pt_live_slot *slot = pt_guarded_file_append_mapped(&buffers->file, PT_LIVE_SLOT_SIZE);
    if (slot)
        atomic_fetch_add(&buffers->header->slot_count, 1);
    return hidden(slot, PT_LIVE_SLOT_SIZE);
}

struct pt_live_slot *pt_live_file_add_memory_slot(void)
{
    return hidden(pt_mapping_new(PT_LIVE_SLOT_SIZE), PT_LIVE_SLOT_SIZE);
}

void pt_live_file_advance(_Atomic uint64_t *state)
{
    /* A full barrier: a reader that copies new data must find the new sequence when it rechecks. */
    atomic_exchange(state, pt_live_state((uint32_t)(atomic_load(state) >> 32) + 1, 0));
}
