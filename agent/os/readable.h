/* Tests a pointer that the program has given to a system call. For an invalid one the kernel
 * answers EFAULT, so the agent must not crash by reading it first.
 *
 * Both functions preserve errno, and a signal handler may call them. They make a system call for
 * each page, unless the memory is on the calling thread's stack. */
#pragma once

#include "format/base/text.h"

bool pt_is_readable(const void *address, size_t size);

/* Empty if the string can't be read to its end. */
struct pt_text pt_readable_string(const char *string);
