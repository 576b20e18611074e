#include "agent/record/directory.h"

#include "agent/config.h"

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

char *pt_directory_image_path(const char *directory, unsigned number, const char *suffix)
{
    char prefix[PREFIX_MAX], *path;
    run_prefix(prefix);
    if (asprintf(&path, "%s/%s%d.%u%s", directory, prefix, (int)getpid(), number, suffix) < 0)
        return NULL;
    return path;
}

char *pt_directory_ledger_path(void)
{
    char prefix[PREFIX_MAX], *path;
    run_prefix(prefix);
    return asprintf(&path, "%s/.%ssize", pt_config.run.directory, prefix) < 0 ? NULL : path;
}

uint64_t pt_directory_run_size(void)
{
    DIR *directory = opendir(pt_config.run.directory);
    if (!directory)
        return 0;
    char prefix[PREFIX_MAX];
    run_prefix(prefix);
    uint64_t size = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat file;
        if (!strncmp(entry->d_name, prefix, strlen(prefix)) &&
            !fstatat(dirfd(directory), entry->d_name, &file, 0))
            size += (uint64_t)file.st_size;
    }
    closedir(directory);
    return size;
}
