#include "viewer/trace/running.h"

#include "format/config/run.h"
#include "format/trace/live.h"
#include "format/trace/part.h"
#include "format/trace/run_state.h"
#include "viewer/base/memory.h"
#include "viewer/output/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

uint64_t pt_running_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PT_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

char *pt_run_state_beside(const char *trace_path, const char *run)
{
    char host[PT_HOST_MAX];
    int directory_size = (int)(basename(trace_path) - trace_path);
    pt_run_host(host, true);
    return pt_format("%.*s.%s.%s." PT_RUN_STATE_SUFFIX, directory_size, trace_path, run, host);
}

/* Returns the path with symbolic links resolved, as /proc shows paths, or NULL if there is no
 * such file. The caller frees it. */
static char *live_path(const struct pt_process *process)
{
    const char *directory = process->identity->buffers, *trace_path = process->facts->path;
    const char *stem = *directory ? basename(trace_path) : trace_path;
    char *path = pt_format("%s%s%.*s" PT_LIVE_SUFFIX, directory, *directory ? "/" : "",
                           (int)pt_stem_size(stem), stem);
    char *real = realpath(path, NULL);
    free(path);
    return real;
}

/* On overlayfs and Btrfs, /proc shows a different device number from `stat`, so a matching path
 * is accepted too. */
static bool has_mapped(uint32_t pid, const char *path)
{
    char *maps_path = pt_format("/proc/%" PRIu32 "/maps", pid), *line = NULL;
    struct stat file;
    FILE *maps = stat(path, &file) ? NULL : fopen(maps_path, "re");
    free(maps_path);
    if (!maps)
        return false;
    char *identity = pt_format(" %02x:%02x %ju ", major(file.st_dev), minor(file.st_dev),
                               (uintmax_t)file.st_ino);
    bool found = false;
    for (size_t capacity = 0; !found && getline(&line, &capacity, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *mapped_path = strchr(line, '/');
        found = mapped_path && (strstr(line, identity) || !strcmp(mapped_path, path));
    }
    free(identity);
    free(line);
    fclose(maps);
    return found;
}

/* A process in another time namespace has a monotonic clock of its own. */
static bool shares_our_clock(uint32_t pid)
{
    struct stat ours, theirs;
    char *path = pt_format("/proc/%" PRIu32 "/ns/time", pid);
    bool differs =
        !stat("/proc/self/ns/time", &ours) && !stat(path, &theirs) && ours.st_ino != theirs.st_ino;
    free(path);
    return !differs;
}

/* Returns 0 if it can't be read. */
static uint64_t read_word(const char *path, size_t offset)
{
    uint8_t word[8];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    bool was_read = pread(fd, word, sizeof word, (off_t)offset) == sizeof word;
    close(fd);
    return was_read ? pt_get64(word) : 0;
}

/* If all of a process's threads are blocked, it has not yet seen the latest `pause` or
 * `resume`. */
static bool is_paused(const struct pt_process *process, const char *live)
{
    char *ledger = pt_run_state_beside(process->facts->path, process->identity->run);
    uint64_t order = read_word(ledger, offsetof(struct pt_run_state, order));
    uint64_t followed = read_word(live, offsetof(struct pt_live_header, followed_order));
    free(ledger);
    return pt_order_is_pause(order >> 1 > followed >> 1 ? order : followed);
}

void pt_running_find(struct pt_trace *trace, uint64_t now_ns)
{
    char host[PT_HOST_MAX];
    pt_run_host(host, false);
    for (size_t i = 0; i < trace->process_count; i++) {
        struct pt_process *process = &trace->processes[i];
        const struct pt_image_facts *facts = process->facts;
        uint32_t pid = process->identity->pid;
        if (facts->complete || strcmp(process->identity->host, host) != 0)
            continue;
        char *live = live_path(process);
        process->is_running = live && has_mapped(pid, live);
        if (process->is_running && !facts->stopped && !facts->damage_count &&
            shares_our_clock(pid) && !is_paused(process, live))
            process->recording_at_ns = now_ns;
        free(live);
    }
}
