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
char *pt_directory_ledger_path(void);

/* The size of the files that this run has in the trace directory from this host. */
uint64_t pt_directory_run_size(void);

/* Visits this run's files of this host in a directory. `name` is what follows "RUN.HOST.". False if
 * the directory cannot be listed. */
typedef void pt_file_visitor(void *context, const char *name, const struct stat *file);
bool pt_directory_visit(const char *path, pt_file_visitor *visit, void *context);
