#include "agent/storage/directory.h"

#include "agent/session/config.h"
#include "format/trace/live.h"
#include "format/trace/run_state.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX_MAX (PT_RUN_ID_MAX + PT_HOST_MAX + 2)

static void make_parents(const char *path)
{
    char *copy = strdup(path);
    if (!copy)
        return;
    for (char *slash = strchr(copy + 1, '/'); slash && slash[strspn(slash, "/")];
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
}

bool pt_directory_make(const char *path, bool *created)
{
    mode_t mode = pt_config.settings.mode;
    mode |= (mode & 0444) >> 2 | (mode & 0222) >> 1;
    *created = !mkdir(path, mode);
    if (!*created && errno == ENOENT) {
        make_parents(path);
        *created = !mkdir(path, mode);
    }
    if (!*created)
        return errno == EEXIST;
    /* The setting outranks the umask. A shared project's set-group-id bit stays. */
    struct stat made;
    if (!stat(path, &made) && (made.st_mode & 0777) != mode)
        chmod(path, mode | (made.st_mode & S_ISGID));
    return true;
}

static void run_prefix(char prefix[PREFIX_MAX])
{
    char host[PT_HOST_MAX];
    pt_run_host(host, true);
    snprintf(prefix, PREFIX_MAX, "%s.%s.", pt_config.run.id, host);
}

char *pt_directory_image_path(const char *directory, pid_t pid, unsigned number, const char *suffix)
{
    char prefix[PREFIX_MAX], *path;
    run_prefix(prefix);
    if (asprintf(&path, "%s/%s%d.%u%s", directory, prefix, (int)pid, number, suffix) < 0)
        return NULL;
    return path;
}

static char *ledger_path_in(const char *directory)
{
    char prefix[PREFIX_MAX], *path;
    run_prefix(prefix);
    return asprintf(&path, "%s/.%s" PT_RUN_STATE_SUFFIX, directory, prefix) < 0 ? NULL : path;
}

char *pt_directory_run_state_path(void)
{
    return ledger_path_in(pt_config.run.directory);
}

static bool has_ledger(const char *directory)
{
    char *path = ledger_path_in(directory);
    bool found = path && !access(path, F_OK);
    free(path);
    return found;
}

/* The kernel lists each mapped file under the path that it has now. */
static bool follow_ledger_of(const char *process)
{
    char maps_path[32], *line = NULL;
    snprintf(maps_path, sizeof maps_path, "/proc/%s/maps", process);
    FILE *maps = fopen(maps_path, "re");
    if (!maps)
        return false;
    bool found = false;
    for (size_t capacity = 0; !found && getline(&line, &capacity, maps) > 0;) {
        char *directory = strchr(line, '/'), *name = strrchr(line, '/');
        if (!name || !strstr(name, "." PT_RUN_STATE_SUFFIX "\n") || name - directory >= PATH_MAX)
            continue;
        *name = '\0';
        found = has_ledger(directory);
        if (found)
            memcpy(pt_config.run.directory, directory, strlen(directory) + 1);
    }
    free(line);
    (void)fclose(maps);
    return found;
}

bool pt_directory_follow(void)
{
    int saved_errno = errno;
    char parent[16];
    snprintf(parent, sizeof parent, "%d", (int)getppid());
    bool moved = !has_ledger(pt_config.run.directory) &&
                 (follow_ledger_of("self") || follow_ledger_of(parent));
    errno = saved_errno;
    return moved;
}

bool pt_directory_visit(const char *path, pt_file_visitor *visit, void *context)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    char prefix[PREFIX_MAX];
    run_prefix(prefix);
    size_t prefix_size = strlen(prefix);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat file;
        if (!strncmp(entry->d_name, prefix, prefix_size) &&
            !fstatat(dirfd(directory), entry->d_name, &file, 0))
            visit(context, entry->d_name + prefix_size, &file);
    }
    closedir(directory);
    return true;
}

uint64_t pt_directory_disk_bytes(const char *name, const struct stat *file)
{
    return pt_whole_blocks(strstr(name, PT_LIVE_SUFFIX) ? pt_live_disk_bytes(file)
                                                        : (uint64_t)file->st_size);
}

static void add_size(void *size, const char *name, const struct stat *file)
{
    *(uint64_t *)size += pt_directory_disk_bytes(name, file);
}

uint64_t pt_directory_run_size(void)
{
    uint64_t size = 0;
    pt_directory_visit(pt_config.run.directory, add_size, &size);
    return size;
}

bool pt_directory_has_run(void)
{
    return has_ledger(pt_config.run.directory) ||
           (!pt_directory_is_own_run() && pt_directory_run_size());
}

bool pt_directory_is_own_run(void)
{
    return pt_run_starter(pt_config.run.id) == getpid();
}
