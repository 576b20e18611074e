/* Brackets work that takes the recorder's locks or makes system calls. It keeps errno, holds off
 * cancellation, and is refused while the thread is inside another, as from a signal handler. */
#pragma once

#include <stdbool.h>

struct pt_critical_section {
    int saved_errno;
    int cancel_state;
};

bool pt_critical_section_enter(struct pt_critical_section *section);
void pt_critical_section_leave(const struct pt_critical_section *section);
bool pt_critical_section_is_entered(void);
