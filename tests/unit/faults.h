/* Makes the Nth call of one kind fail, through the linker's --wrap. For one thread at a time. */
#pragma once

#include <stdbool.h>

enum fault_kind {
    FAULT_ALLOCATION, /* malloc and its kin */
    FAULT_MAPPING,
    FAULT_WRITE, /* creating, reserving or writing: the disk is full. A write gets halfway first */
};

extern struct faults {
    enum fault_kind kind;
    long until_failure; /* negative: none fails, or one has */
    bool lasting;       /* all later calls of the kind fail too */
    bool has_failed;
    long outstanding; /* allocated blocks */
} faults;
