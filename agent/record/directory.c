#include "agent/record/directory.h"

#include "agent/config.h"
#include "format/ledger.h"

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

char *pt_directory_ledger_path(void)
{
    char prefix[PREFIX_MAX], *path;
    run_prefix(prefix);
    return asprintf(&path, "%s/.%s" PT_LEDGER_SUFFIX, pt_config.run.directory, prefix) < 0 ? NULL
                                                                                           : path;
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

static void add_size(void *size, const char *name, const struct stat *file)
{
    (void)name;
    *(uint64_t *)size += (uint64_t)file->st_size;
}

uint64_t pt_directory_run_size(void)
{
    uint64_t size = 0;
    pt_directory_visit(pt_config.run.directory, add_size, &size);
    return size;
}
