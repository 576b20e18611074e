#include "agent/os/readable.h"

#include "agent/os/native_stack.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SMALLEST_PAGE_SIZE 4096
#define NO_SUCH_OPERATION (-1L)
#define KERNEL_SIGNAL_SET_SIZE 8L

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)SMALLEST_PAGE_SIZE;
}

/* The kernel reads the set of signals before it rejects the operation, so nothing is changed. Every
 * sandbox allows this call, unlike process_vm_readv. */
static bool is_page_readable(uintptr_t page)
{
    int saved_errno = errno;
    bool is_readable =
        page &&
        syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, page, NULL, KERNEL_SIGNAL_SET_SIZE) &&
        errno == EINVAL;
    errno = saved_errno;
    return is_readable;
}

bool pt_is_readable(const void *address, size_t size)
{
    uintptr_t first = (uintptr_t)address, last = first + size - 1;
    if (!size || pt_native_stack_holds(address, size))
        return true;
    if (last < first)
        return false;
    for (uintptr_t page = page_of(first); page <= last; page += SMALLEST_PAGE_SIZE)
        if (!is_page_readable(page))
            return false;
    return true;
}

struct pt_text pt_readable_string(const char *string)
{
    for (const char *rest = string; pt_is_readable(rest, 1);) {
        size_t room = SMALLEST_PAGE_SIZE - (uintptr_t)rest % SMALLEST_PAGE_SIZE;
        size_t size = strnlen(rest, room);
        rest += size;
        if (size < room)
            return (struct pt_text){string, (size_t)(rest - string)};
    }
    return pt_text_of("");
}
