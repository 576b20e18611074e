/* Brackets work that takes the recorder's locks or makes system calls. It keeps errno, holds off
 * cancellation, and is refused while the thread is inside another, as from a signal handler. */
#pragma once

#include <stdbool.h>

struct pt_section {
    int saved_errno;
    int cancel_state;
};

bool pt_section_enter(struct pt_section *section);
void pt_section_leave(const struct pt_section *section);
bool pt_section_is_entered(void);
