/* The trace directory, and the names of this run's files in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Creates a directory and its parents, unless it exists. False sets errno. */
bool pt_directory_make(const char *path, bool *created);

/* "DIRECTORY/RUN.HOST.PID.NUMBERSUFFIX", to be freed; NULL if memory ran out. */
char *pt_directory_image_path(const char *directory, unsigned number, const char *suffix);

/* The path of the ledger, likewise. */
char *pt_directory_ledger_path(void);

/* The size of the files that this run has in the trace directory from this host. */
uint64_t pt_directory_run_size(void);
