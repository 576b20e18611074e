/* Names what a thread waits for: a peer, a path or a child. docs/sources.md lists the forms.
 *
 * These functions ask the kernel every time. They take no lock and allocate nothing, so a signal
 * handler may call them. They may change errno. */
#pragma once

#include "format/base/text.h"
#include "format/trace/event.h"
#include "format/trace/live.h"

#include <sys/socket.h>

struct pt_target {
    enum pt_wait_cause cause;
    size_t size;
    char bytes[PT_LIVE_TARGET_MAX];
};

static inline struct pt_text pt_target_text(const struct pt_target *target)
{
    return (struct pt_text){target->bytes, target->size};
}

/* Finding the path of a file on a disk costs more than most reads of it, so that is done only if
 * `wants_disk_path`. False if the descriptor is not open. */
bool pt_target_of_descriptor(struct pt_target *target, int fd, bool wants_disk_path);

void pt_target_of_address(struct pt_target *target, const struct sockaddr *address, size_t size);

/* `host` may be NULL. */
void pt_target_of_lookup(struct pt_target *target, const char *host);
void pt_target_of_reverse_lookup(struct pt_target *target, const struct sockaddr *address,
                                 size_t size);

/* A `pid` below 1 stands for any of several children. */
void pt_target_of_child(struct pt_target *target, int pid);

/* Remembers the port of a listening socket, by which accepted connections are recognized. */
void pt_target_note_listener(int fd);
