#include "viewer/output/file.h"

#include "format/trace/live.h"
#include "format/trace/record.h"
#include "viewer/base/memory.h"
#include "viewer/output/message.h"
#include "viewer/output/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 8

struct file {
    struct pt_output_file public;
    char *name;          /* for messages */
    char *destination;   /* with links followed */
    const char *scratch; /* NULL if it is written in place */
    int fd;
    bool gzip;
    z_stream deflater;
    char buffer[PT_OUTPUT_FILE_BUFFER_SIZE];
    unsigned char deflated[PT_OUTPUT_FILE_BUFFER_SIZE];
};

static bool is_trace(const char *path, bool exists)
{
    const char *suffix = strrchr(path, '.');
    if (suffix && !strcmp(suffix, PT_TRACE_SUFFIX))
        return true;
    char magic[sizeof PT_FILE_MAGIC] = {0};
    int fd = exists ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool whole = read(fd, magic, sizeof magic - 1) == sizeof magic - 1;
    close(fd);
    return whole && (!strcmp(magic, PT_FILE_MAGIC) || !strcmp(magic, PT_LIVE_MAGIC));
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* Returns NULL, or the cause of failure. */
static const char *open_destination(struct file *file, const char *path)
{
    struct stat status;
    bool exists = !stat(path, &status);
    if (exists && !S_ISREG(status.st_mode)) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return file->fd < 0 ? strerror(errno) : NULL;
    }
    file->destination = exists ? realpath(path, NULL) : pt_strdup(path);
    if (!file->destination)
        return strerror(errno);
    if (is_trace(file->destination, exists))
        return "that is a trace file's name; choose another";
    if (exists && access(path, W_OK))
        return strerror(errno);
    file->scratch = pt_scratch_file(file->destination, &file->fd);
    if (!file->scratch)
        return strerror(errno);
    /* Some file systems have no permissions, and the content matters more. */
    (void)fchmod(file->fd, exists ? status.st_mode & 0777 : default_mode());
    return NULL;
}

struct pt_output_file *pt_output_file_create(const char *path, bool gzip)
{
    struct file *file = pt_alloc(1, sizeof *file);
    bool is_stdout = !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
    file->public = (struct pt_output_file){file->buffer, file->buffer + sizeof file->buffer};
    file->name = pt_strdup(is_stdout ? "the standard output" : path);
    file->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    const char *cause = !is_stdout     ? open_destination(file, path)
                        : file->fd < 0 ? strerror(errno)
                                       : NULL;
    if (!cause && gzip) {
        file->gzip = deflateInit2(&file->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                  GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
        cause = file->gzip ? NULL : strerror(ENOMEM);
    }
    if (!cause)
        return &file->public;
    pt_say("cannot write %s: %s", file->name, cause);
    pt_output_file_discard(&file->public);
    return NULL;
}

static void write_all(struct file *file, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !file->public.error;) {
        ssize_t written = write(file->fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            file->public.error = errno;
    }
}

static void drain(struct file *file, int flush)
{
    size_t size = (size_t)(file->public.at - file->buffer);
    file->public.at = file->buffer;
    if (!file->gzip || file->public.error) {
        write_all(file, file->buffer, size);
        return;
    }
    file->deflater.next_in = (unsigned char *)file->buffer;
    file->deflater.avail_in = (unsigned)size;
    do {
        file->deflater.next_out = file->deflated;
        file->deflater.avail_out = sizeof file->deflated;
        deflate(&file->deflater, flush);
        write_all(file, file->deflated, sizeof file->deflated - file->deflater.avail_out);
    } while (!file->deflater.avail_out);
}

void pt_output_file_drain(struct pt_output_file *file)
{
    drain((struct file *)file, Z_NO_FLUSH);
}

void pt_output_file_write(struct pt_output_file *file, const void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = size - done < PT_OUTPUT_FILE_BUFFER_SIZE ? size - done : PT_OUTPUT_FILE_BUFFER_SIZE;
        file->at = mempcpy(pt_output_file_reserve(file, piece), (const char *)bytes + done, piece);
    }
}

void pt_output_file_print(struct pt_output_file *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = pt_vformat(format, arguments);
    va_end(arguments);
    pt_output_file_write(file, text, strlen(text));
    free(text);
}

bool pt_output_file_finish(struct pt_output_file *file)
{
    struct file *whole = (struct file *)file;
    drain(whole, Z_FINISH);
    int error = file->error;
    if (close(whole->fd) && !error)
        error = errno;
    whole->fd = -1;
    if (!error && whole->scratch && rename(whole->scratch, whole->destination))
        error = errno;
    if (error)
        pt_say("cannot write %s: %s", whole->name, strerror(error));
    pt_output_file_discard(file);
    return !error;
}

void pt_output_file_discard(struct pt_output_file *file)
{
    struct file *whole = (struct file *)file;
    if (!whole)
        return;
    if (whole->fd >= 0)
        close(whole->fd);
    if (whole->gzip)
        deflateEnd(&whole->deflater);
    pt_scratch_remove(whole->scratch);
    free(whole->destination);
    free(whole->name);
    free(whole);
}
