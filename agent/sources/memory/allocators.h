/* Hooks around Python's raw, memory and object allocators.
 *
 * A free is recorded before it happens and an allocation after, so that the times of one address
 * are in order across threads. */
#pragma once

#include <stdbool.h>

bool pt_memory_hook_allocators(void);

/* False if someone else had taken the hooks out. */
bool pt_memory_unhook_allocators(void);
