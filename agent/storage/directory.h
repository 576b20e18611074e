/* The trace directory, and the names of this run's files in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Creates a directory and its parents, unless it exists. False sets errno. */
bool pt_directory_make(const char *path, bool *created);

/* "DIRECTORY/RUN.HOST.PID.NUMBERSUFFIX", to be freed; NULL if memory ran out. */
char *pt_directory_image_path(const char *directory, pid_t pid, unsigned number,
                              const char *suffix);

/* The path of the ledger, likewise. */
char *pt_directory_run_state_path(void);

/* If the directory was renamed, finds it through the ledger that this process or its parent has
 * mapped, and changes the run's directory in pt_config. True if it did. Keeps errno. */
bool pt_directory_follow(void);

static inline uint64_t pt_modified_ns(const struct stat *file)
{
    return (uint64_t)file->st_mtime * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
}

#define PT_DISK_BLOCK 4096

/* Size limits count whole blocks, since thousands of small files take much more than their bytes.
 */
static inline uint64_t pt_whole_blocks(uint64_t bytes)
{
    return (bytes + PT_DISK_BLOCK - 1) / PT_DISK_BLOCK * PT_DISK_BLOCK;
}

/* What one of the run's files counts against a size limit. */
uint64_t pt_directory_disk_bytes(const char *name, const struct stat *file);

/* The same for all of this run's files from this host. It lists the whole directory. */
uint64_t pt_directory_run_size(void);

/* Whether a process of this run has recorded on this host. */
bool pt_directory_has_run(void);

/* Whether this process began the run, rather than inheriting it. */
bool pt_directory_is_own_run(void);

/* Visits this run's files of this host in a directory. `name` is what follows "RUN.HOST.". False if
 * the directory cannot be listed. */
typedef void pt_file_visitor(void *context, const char *name, const struct stat *file);
bool pt_directory_visit(const char *path, pt_file_visitor *visit, void *context);
