#include "agent/storage/leftover_file.h"

#include "agent/storage/directory.h"
#include "agent/storage/guarded_file.h"
#include "agent/storage/run_state.h"
#include "format/trace/live.h"
#include "format/trace/record.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* If another image has had this pid, the live file may belong to a process that is still running.
 */
static bool was_only_image(pid_t pid)
{
    char *path = pt_directory_image_path(pt_directory_path(), pid, 1, PT_TRACE_SUFFIX);
    bool is_only = path && access(path, F_OK) && errno == ENOENT;
    free(path);
    return is_only;
}

static void punch_zero_blocks(int fd, off_t size)
{
    char *block = malloc(PT_DISK_BLOCK);
    for (off_t at = 0, hole = 0; block && at <= size; at += PT_DISK_BLOCK) {
        if (pread(fd, block, PT_DISK_BLOCK, at) == PT_DISK_BLOCK && !block[0] &&
            !memcmp(block, block + 1, PT_DISK_BLOCK - 1))
            continue;
        if (hole < at && fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole, at - hole))
            break;
        hole = at + PT_DISK_BLOCK;
    }
    free(block);
}

void pt_leftover_file_shrink(pid_t child)
{
    struct pt_guarded_file file;
    struct stat before, after;
    if (!pt_run_state_is_shared() || child <= 0 || !kill(child, 0) || errno != ESRCH ||
        !was_only_image(child) ||
        !pt_guarded_file_open(
            &file, pt_directory_image_path(pt_directory_live_path(), child, 0, PT_LIVE_SUFFIX)))
        return;
    if (!fstat(file.fd, &before) && pt_live_disk_bytes(&before) == file.size) {
        punch_zero_blocks(file.fd, before.st_size);
        int64_t freed =
            fstat(file.fd, &after) ? 0 : (int64_t)(file.size - pt_live_disk_bytes(&after));
        pt_run_state_add(-freed);
        pt_run_state_add_live(-freed);
    }
    pt_guarded_file_close(&file);
}
