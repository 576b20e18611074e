#include "viewer/output/scratch.h"

#include "format/base/bytes.h"
#include "viewer/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Changed only while signals are blocked. */
static char *paths[8];

/* It runs in a signal handler, where readdir and nftw must not. It recurses only as deep as the
 * directories that this program made. */
static void remove_tree(int parent, const char *name) /* NOLINT(misc-no-recursion) */
{
    if (!unlinkat(parent, name, 0))
        return;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return;
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size;) {
            const char *child = entries + at + offsetof(struct dirent64, d_name);
            if (strcmp(child, ".") != 0 && strcmp(child, "..") != 0)
                remove_tree(directory, child);
            at += pt_get16((uint8_t *)entries + at + offsetof(struct dirent64, d_reclen));
        }
    close(directory);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_all(void)
{
    for (size_t i = 0; i < PT_COUNT_OF(paths); i++)
        if (paths[i])
            remove_tree(AT_FDCWD, paths[i]);
}

static void end_by_signal(int number)
{
    remove_all();
    signal(number, SIG_DFL);
    raise(number);
}

static void install_cleanup(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};
    static bool installed;
    if (installed)
        return;
    installed = true;
    atexit(remove_all);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead, and is reported */
    struct sigaction action = {.sa_handler = end_by_signal}, earlier;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < PT_COUNT_OF(endings); i++)
        if (!sigaction(endings[i], NULL, &earlier) && earlier.sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
}

static sigset_t block_signals(void)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    return earlier;
}

static char **find_slot(const char *path)
{
    for (size_t i = 0; i < PT_COUNT_OF(paths); i++)
        if (paths[i] == path)
            return &paths[i];
    errno = EMFILE;
    return NULL;
}

/* Without `fd`, it makes a directory. */
static const char *create(const char *beside, int *fd)
{
    char **slot = find_slot(NULL);
    if (!slot)
        return NULL;
    const char *slash = strrchr(beside, '/');
    char *path = pt_format("%.*s.pytrace-XXXXXX", slash ? (int)(slash + 1 - beside) : 0, beside);
    install_cleanup();
    sigset_t earlier = block_signals();
    if (fd)
        *fd = mkostemp(path, O_CLOEXEC);
    if (fd ? *fd >= 0 : mkdtemp(path) != NULL)
        *slot = path;
    int cause = errno;
    if (!*slot)
        free(path);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    errno = cause;
    return *slot;
}

const char *pt_scratch_file(const char *beside, int *fd)
{
    return create(beside, fd);
}

const char *pt_scratch_directory(const char *beside)
{
    return create(beside, NULL);
}

void pt_scratch_remove(const char *path)
{
    char **slot = path ? find_slot(path) : NULL;
    if (!slot)
        return;
    sigset_t earlier = block_signals();
    remove_tree(AT_FDCWD, path);
    free(*slot);
    *slot = NULL;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}
