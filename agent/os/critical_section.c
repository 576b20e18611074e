#include "agent/os/critical_section.h"

#include "agent/os/thread_local.h"

#include <errno.h>
#include <pthread.h>

static PT_THREAD_LOCAL bool is_entered;

bool pt_critical_section_enter(struct pt_critical_section *section)
{
    if (is_entered)
        return false;
    is_entered = true;
    section->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section->cancel_state);
    return true;
}

void pt_critical_section_leave(const struct pt_critical_section *section)
{
    pthread_setcancelstate(section->cancel_state, NULL);
    errno = section->saved_errno;
    is_entered = false;
}

bool pt_critical_section_is_entered(void)
{
    return is_entered;
}
