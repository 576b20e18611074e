#include "format/reader/identity.h"

#include "format/reader/chunk_head.h"
#include "format/reader/entries.h"
#include "format/reader/live_file.h"

#include <stdlib.h>

#define MAGIC_SIZE (sizeof PT_FILE_MAGIC - 1)

/* A file without the magic is taken for a damaged trace if a record starts within this size. */
#define FOREIGN_SEARCH_SIZE (1u << 20)

static char *copy_text(struct pt_text text)
{
    char *copy = malloc(text.size + 1);
    if (!copy)
        return NULL;
    if (text.size)
        memcpy(copy, text.bytes, text.size);
    copy[text.size] = '\0';
    return copy;
}

void pt_identity_release(struct pt_identity *identity)
{
    char **strings[] = {&identity->run,     &identity->host,      &identity->python,
                        &identity->buffers, &identity->directory, &identity->argv};
    for (size_t i = 0; i < PT_COUNT_OF(strings); i++) {
        free(*strings[i]);
        *strings[i] = NULL;
    }
}

static enum pt_read_status copy_process_entry(struct pt_identity *identity,
                                              const struct pt_entry *process)
{
    struct pt_text argv = process->texts[PT_PROCESS_ARGV];
    identity->pid = (uint32_t)process->numbers[PT_PROCESS_PID];
    identity->ppid = (uint32_t)process->numbers[PT_PROCESS_PPID];
    identity->rank = (int64_t)process->numbers[PT_PROCESS_RANK_PLUS_ONE] - 1;
    if (process->numbers[PT_PROCESS_RANK_START_UNIX_NS])
        identity->rank_start = (struct pt_rank_start){
            process->numbers[PT_PROCESS_RANK_START_UNIX_NS],
            process->numbers[PT_PROCESS_RANK_START_RANK],
        };
    identity->start_ns = process->numbers[PT_PROCESS_START_NS];
    identity->start_unix_ns = process->numbers[PT_PROCESS_START_UNIX_NS];
    identity->flags = process->numbers[PT_PROCESS_FLAGS];
    identity->may_be_trimmed = identity->flags & PT_PROCESS_HAS_PARTS;
    identity->run = copy_text(process->texts[PT_PROCESS_RUN]);
    identity->host = copy_text(process->texts[PT_PROCESS_HOST]);
    identity->python = copy_text(process->texts[PT_PROCESS_PYTHON]);
    identity->buffers = copy_text(process->texts[PT_PROCESS_BUFFERS]);
    identity->directory = copy_text(process->texts[PT_PROCESS_DIRECTORY]);
    identity->argv = copy_text(argv);
    identity->argv_size = argv.size + (argv.size && argv.bytes[argv.size - 1]);
    if (identity->run && identity->host && identity->python && identity->buffers &&
        identity->directory && identity->argv)
        return PT_READ_OK;
    pt_identity_release(identity);
    return PT_READ_NO_MEMORY;
}

/* The name is RUN.HOST.PID.N.pytrace, unless someone changed it. */
static enum pt_read_status guess_from_name(struct pt_identity *identity, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *run = slash ? slash + 1 : path;
    const char *host = strchr(run, '.');
    const char *pid = host ? strchr(++host, '.') : NULL;
    size_t digits = pid ? strspn(++pid, "0123456789") : 0;
    struct pt_entry process = {0};
    if (digits && digits < 10 && pid[digits] == '.') {
        process.numbers[PT_PROCESS_PID] = strtoul(pid, NULL, 10);
        process.texts[PT_PROCESS_RUN] = (struct pt_text){run, (size_t)(host - run - 1)};
        process.texts[PT_PROCESS_HOST] = (struct pt_text){host, (size_t)(pid - host - 1)};
    }
    identity->guessed = true;
    return copy_process_entry(identity, &process);
}

static bool is_valid_process_entry(const struct pt_entry *entry)
{
    const uint64_t *numbers = entry->numbers;
    return entry->type == PT_ENTRY_PROCESS && numbers[PT_PROCESS_PID] <= UINT32_MAX &&
           numbers[PT_PROCESS_PPID] <= UINT32_MAX &&
           numbers[PT_PROCESS_RANK_PLUS_ONE] <= INT64_MAX &&
           numbers[PT_PROCESS_START_NS] < PT_TIME_LIMIT;
}

static enum pt_read_status read_process(int fd, const struct pt_record *record,
                                        struct pt_identity *identity)
{
    if (record->type != PT_RECORD_PROCESS || record->flags & PT_RECORD_REQUIRED_FLAGS)
        return PT_READ_DAMAGED;
    struct pt_entry_loader loader = {0};
    struct pt_entry entry;
    enum pt_read_status status = pt_entries_load(&loader, fd, record);
    if (!status) {
        bool valid = pt_entry_decode(&loader.start, loader.end, &entry) &&
                     is_valid_process_entry(&entry) &&
                     pt_entries_check(loader.start, loader.end) == loader.end;
        status = valid ? copy_process_entry(identity, &entry) : PT_READ_DAMAGED;
    }
    pt_entry_loader_release(&loader);
    return status;
}

/* The file ends within its first record. Its live file tells whether it was ever longer. */
static enum pt_read_status explain_short_file(int fd, const char *path, uint64_t size)
{
    uint64_t stated_size;
    if (!pt_live_file_stated_size(path, &stated_size))
        return size ? PT_READ_DAMAGED : PT_READ_EMPTY;
    enum pt_read_status status = pt_fd_size(fd, &size); /* it may have grown meanwhile */
    if (status)
        return status;
    return size < stated_size ? PT_READ_DAMAGED : PT_READ_UNBORN;
}

static enum pt_read_status read_first_record(struct pt_scan *scan, const char *path, bool has_magic,
                                             struct pt_identity *identity)
{
    struct pt_record record;
    enum pt_found first = pt_scan_next(scan, &record), found = first;
    if (found == PT_FOUND_GARBAGE)
        found = pt_scan_next(scan, &record);
    if (scan->status)
        return scan->status;
    if (!has_magic && found != PT_FOUND_RECORD)
        return PT_READ_FOREIGN;
    if (first == PT_FOUND_CUT || first == PT_FOUND_NOTHING) {
        enum pt_read_status status = explain_short_file(scan->fd, path, scan->end);
        if (status != PT_READ_DAMAGED)
            return status;
    }
    enum pt_read_status status =
        found == PT_FOUND_RECORD ? read_process(scan->fd, &record, identity) : PT_READ_DAMAGED;
    return status == PT_READ_DAMAGED ? guess_from_name(identity, path) : status;
}

enum pt_read_status pt_identity_load(int fd, const char *path, struct pt_identity *identity,
                                     bool *header_valid)
{
    uint8_t header[PT_FILE_HEADER_SIZE];
    uint64_t size;
    *identity = (struct pt_identity){.major = PT_FORMAT_MAJOR, .rank = -1};
    enum pt_read_status status = pt_fd_size(fd, &size);
    if (!status)
        status = pt_fd_read(fd, 0, header, size < sizeof header ? size : sizeof header);
    if (status)
        return status;
    bool has_magic = !memcmp(header, PT_FILE_MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE);
    if (size < sizeof header)
        return has_magic ? explain_short_file(fd, path, size) : PT_READ_FOREIGN;

    *header_valid = pt_file_header_is_valid(header);
    if (*header_valid) {
        identity->major = pt_get16(header + 8);
        identity->minor = pt_get16(header + 10);
        if (identity->major > PT_FORMAT_MAJOR || pt_get32(header + 12))
            return PT_READ_NEWER;
    }
    struct pt_scan scan;
    pt_scan_start(&scan, fd, sizeof header,
                  has_magic || size < FOREIGN_SEARCH_SIZE ? size : FOREIGN_SEARCH_SIZE);
    return read_first_record(&scan, path, has_magic, identity);
}

enum pt_read_status pt_identity_read(const char *path, struct pt_identity *identity)
{
    int fd;
    bool header_valid;
    *identity = (struct pt_identity){0};
    enum pt_read_status status = pt_fd_open(path, &fd);
    if (!status)
        status = pt_identity_load(fd, path, identity, &header_valid);
    pt_fd_close(fd);
    return status;
}
