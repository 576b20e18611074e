/* Reads the start of a trace file, which says who wrote it: the header and the process record. */
#pragma once

#include "format/reader/status.h"
#include "format/trace/entry.h"
#include "format/trace/run_id.h"

/* Who wrote a file. Strings are NUL-terminated, never NULL, and hold arbitrary bytes. */
struct pt_identity {
    unsigned major, minor; /* the format's version; set under PT_READ_NEWER too */
    bool guessed;        /* the process record is damaged, so all of this is from the file's name */
    bool may_be_trimmed; /* a flight recorder wrote it: old chunks and whole files may go */
    uint32_t pid, ppid;
    int64_t rank; /* -1 for none */
    struct pt_rank_start rank_start;
    uint64_t start_ns, start_unix_ns;
    uint64_t flags; /* enum pt_process_flag */
    char *run, *host, *python;
    char *buffers;   /* the directory of the live file, if not the trace's */
    char *directory; /* the working directory at the start */
    char *argv;      /* each argument ends in a NUL */
    size_t argv_size;
};

/* Reads only the start of the file. After PT_READ_OK, release the identity. */
enum pt_read_status pt_identity_read(const char *path, struct pt_identity *identity);
void pt_identity_release(struct pt_identity *identity);

/* As pt_identity_read, from an open file. Also tells whether the file's header is valid. */
enum pt_read_status pt_identity_load(int fd, const char *path, struct pt_identity *identity,
                                     bool *header_valid);
