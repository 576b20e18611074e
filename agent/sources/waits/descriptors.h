/* Remembers what each descriptor leads to, so that a wait has its target from its beginning without
 * a system call. That target is used only if the wait never ends, or if the descriptor is closed
 * during it. Any other wait is named anew.
 *
 * An entry is dropped both when the descriptor is closed and when its number is handed out again,
 * so one of the two may go unseen. Any thread may call these, also in a signal handler. They
 * preserve errno. */
#pragma once

#include "agent/sources/waits/targets.h"

/* A wait for a higher descriptor gets its target only when it ends. */
#define PT_DESCRIPTORS_MAX (1 << 14)

enum {
    PT_DESCRIPTOR_NAMED = 1,
    PT_DESCRIPTOR_BEING_NAMED = 2,
    PT_DESCRIPTOR_NEXT_USE = 4, /* the other bits count the uses of this number */
};

struct pt_descriptor {
    _Atomic uint32_t state;
    uint8_t cause, size;
    char target[122];
};

/* NULL until pt_descriptors_prepare has succeeded. */
extern struct pt_descriptor *pt_descriptors;

bool pt_descriptors_prepare(void);

/* Returns the entry's new state. It stays without a name if another thread is naming it. */
uint32_t pt_descriptor_name(int fd);

/* A negative `fd` is ignored. */
void pt_descriptor_forget(int fd);
void pt_descriptors_forget_from(unsigned first, unsigned last);
