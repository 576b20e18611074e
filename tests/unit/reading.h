/* Reads all of an image, and aborts if the reader breaks a promise of its headers. */
#pragma once

#include "format/reader/image.h"

struct reading {
    enum pt_read_status status; /* the first failure, other than a damaged chunk */
    size_t faults;              /* the damage found on opening, and chunks that did not load */
    const char *first_fault;
    uint64_t events, entries;
    uint64_t digest; /* of the identity, entries and events, wherever they were found */
    uint64_t end_ns;
    bool complete, tail_missing, guessed;
};

struct reading read_everything(const char *path);
