/* Surrounds work that takes the recorder's locks or makes system calls. It preserves errno and
 * defers thread cancellation. */
#pragma once

#include <stdbool.h>

struct pt_critical_section {
    int saved_errno;
    int cancel_state;
};

/* False if the thread is already inside one, as when a signal handler interrupted the recorder.
 * The caller must then skip the work. */
bool pt_critical_section_enter(struct pt_critical_section *section);
void pt_critical_section_leave(const struct pt_critical_section *section);
bool pt_critical_section_is_entered(void);
